"""Models with their weights packed, which are never run once the weights have changed."""

import dataclasses
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import ridgeline
from ridgeline import _core

# A packing that serves fewer calls was not worth its time. The next then waits for as many calls
# with unchanged weights.
PATIENCE = 16


def span_bytes(tensor: Any) -> int:
    if tensor.numel() == 0:
        return 0
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size())


@dataclasses.dataclass
class Packing:
    references: list[Any]
    watch: _core.MemoryWatch
    wait: int
    net: ridgeline.Inferencer | None = None
    calls: int = 0


class PackedModels:
    """One for each set of weight tensors: modules of one class share a compiled graph."""

    def __init__(
        self, pack: Callable[[Sequence[Any]], ridgeline.Inferencer], owner: Callable[[Any], Any]
    ) -> None:
        """A packing goes when the `owner` of any of its weights does."""
        self._pack, self._owner = pack, owner
        self._packings: dict[tuple[int, ...], Packing] = {}
        self._lock = threading.RLock()
        self._wait = 0
        self._retired = 0

    def _retire(self, key: tuple[int, ...]) -> None:
        if packing := self._packings.pop(key, None):
            self._retired += 1
            # The first change is often a checkpoint, loaded after a trial run.
            is_restless = self._retired > 1 and packing.calls < packing.wait + PATIENCE
            self._wait = PATIENCE if is_restless else 0

    def net_for(self, weights: Sequence[Any]) -> ridgeline.Inferencer | None:
        """None while the weights keep changing."""
        key = tuple([weight.data_ptr() for weight in weights])
        with self._lock:
            packing = self._packings.get(key)
            if packing is None or packing.watch.changed():
                self._retire(key)
                references = [
                    weakref.ref(self._owner(x), lambda _: self._retire(key)) for x in weights
                ]
                regions = list(zip(key, map(span_bytes, weights), strict=True))
                packing = Packing(references, _core.MemoryWatch(regions), self._wait)
                self._packings[key] = packing
            if packing.net is None and packing.calls >= packing.wait:
                packing.net = self._pack(weights)
            packing.calls += 1
            return packing.net
