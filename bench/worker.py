"""One engine on one case, in a process of its own that is frozen between requests."""

import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from itertools import cycle, pairwise
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from bench.engines import Engine
from bench.suite import Tensors

ROUND_SECONDS = 0.1
Reply = TypeVar("Reply")
Subject = TypeVar("Subject")


class EngineError(Exception):
    """An engine raised an error or crashed."""


def memory_bytes(field: str, process: int | str = "self") -> int:
    """Read /proc, because `getrusage` carries the parent's peak across fork and exec."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))


def time_round(call: Callable[[], object], seconds: float = ROUND_SECONDS) -> float:
    """Median seconds a call, after one call that refills the caches and wakes the threads."""
    call()
    marks = [time.perf_counter()]
    while marks[-1] < marks[0] + seconds:
        call()
        marks.append(time.perf_counter())
    return statistics.median(end - start for start, end in pairwise(marks))


class Trial:
    """The measurements that are taken inside the worker's process."""

    def __init__(self, engine: type[Engine], path: Path, threads: int, feeds: list[Tensors]):
        engine.library()
        self.feeds = feeds
        self.rotation = cycle(feeds)
        self.resident_before = memory_bytes("VmRSS")
        start = time.perf_counter()
        self.engine = engine(path, threads)
        self.engine.run(next(self.rotation))
        self.startup = time.perf_counter() - start

    def first_result_seconds(self) -> float:
        return self.startup

    def time_round(self) -> float:
        """Median seconds a call, after one call that refills the caches and wakes the threads."""
        self.engine.run(next(self.rotation))
        times = []
        end = time.perf_counter()
        deadline = end + ROUND_SECONDS
        while end < deadline:
            feed = next(self.rotation)
            start = time.perf_counter()
            self.engine.run(feed)
            end = time.perf_counter()
            times.append(end - start)
        return statistics.median(times)

    def peak_bytes(self) -> int:
        return memory_bytes("VmHWM") - self.resident_before

    def outputs(self) -> list[NDArray[Any]]:
        return [self.engine.run(feed).copy() for feed in self.feeds]

    def fallbacks(self) -> list[str]:
        return self.engine.fallbacks()

    def roof_seconds(self) -> float | None:
        return self.engine.roof_seconds(self.feeds[0])


def serve(connection: Connection, make: Callable[[], object]) -> None:
    try:
        # Nothing is loaded until the first request, so that workers do not load at once.
        request = connection.recv()
        subject = make()
        while True:
            connection.send(request(subject))
            request = connection.recv()
    except Exception as error:
        connection.send(EngineError(f"{type(error).__name__}: {error}"))


class Worker(Generic[Subject]):
    """The parent's handle. Freezing keeps an idle engine's spinning threads off the cores."""

    def __init__(self, title: str, make: Callable[[], Subject]):
        context = multiprocessing.get_context("spawn")
        self.title = title
        self.connection, remote = context.Pipe()
        self.process = context.Process(target=serve, args=(remote, make))
        self.process.start()
        remote.close()

    def ask(self, method: Callable[[Subject], Reply]) -> Reply:
        """Call `method` in the worker, on what `make` made there."""
        assert self.process.pid is not None
        try:
            os.kill(self.process.pid, signal.SIGCONT)
            self.connection.send(method)
            reply: Reply | EngineError = self.connection.recv()
        except (EOFError, OSError):
            self.process.join()
            raise EngineError(f"{self.title} died with status {self.process.exitcode}") from None
        if isinstance(reply, EngineError):
            raise EngineError(f"{self.title}: {reply}")
        os.kill(self.process.pid, signal.SIGSTOP)
        return reply

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()
