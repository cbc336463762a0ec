"""The watch that keeps the compile backends from serving stale weights."""

import mmap
import os

import numpy as np
import pytest

from ridgeline._core import MemoryWatch


def watch(*arrays):
    return MemoryWatch([(array.ctypes.data, array.nbytes) for array in arrays])


@pytest.mark.parametrize("size", [1, 5000, 1 << 20])
def test_one_changed_byte_is_seen_once_by_every_watch(size):
    data = np.zeros(size + 200, np.uint8)
    watched = data[100:-100]
    watches = [watch(watched), watch(data[:0], watched)]
    for place in (0, size // 2, size - 1):
        watched[place] += 1
        assert [each.changed() for each in watches * 2] == [True, True, False, False]
        watched[place] += 0
        data[[99, -100]] += 1
        assert [each.changed() for each in watches] == [False, False]


def test_writes_by_the_kernel_and_by_other_processes_are_seen():
    private, shared = np.zeros(1 << 20, np.uint8), np.frombuffer(mmap.mmap(-1, 1 << 20), np.uint8)
    watches = watch(private), watch(shared)
    assert not any(each.changed() for each in watches * 2)
    if (child := os.fork()) == 0:
        private[50_000] = shared[50_000] = 1
        os._exit(0 if watches[0].changed() else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert [each.changed() for each in watches] == [False, True]
    with open("/dev/urandom", "rb", buffering=0) as file:
        file.readinto(private[70_000:70_016])
    assert watches[0].changed()
