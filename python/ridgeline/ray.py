"""Running a model on many machines, with Ray Data or Ray Serve. docs/ray.md is the guide."""

import asyncio
import json
import os
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from ridgeline._core import Error, Inferencer

Arrays = dict[str, NDArray[Any]]


def _revive(pickled: "bytes | ray.ObjectRef[bytes]") -> Inferencer:
    """Unless the model names its threads, it gets the cores that Ray gave this worker."""
    cores = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)  # type: ignore[no-untyped-call]
    os.environ.setdefault("RIDGELINE_THREADS", str(max(1, int(cores))))
    net: Inferencer = pickle.loads(pickled if isinstance(pickled, bytes) else ray.get(pickled))
    return net


def _typed(net: Inferencer, values: Mapping[str, Any]) -> Arrays:
    """Ray's tables and JSON widen numbers. They go back, but a fraction is no integer."""
    feeds = {}
    for name, dtype, *_ in net.inputs:
        if name not in values:
            raise Error(f"input '{name}' is missing; there are {sorted(values)}")
        given = np.asarray(values[name])
        given = np.stack(list(given)) if given.dtype == object else given
        if given.dtype.kind not in "biuf" and given.dtype != dtype:
            raise Error(f"input '{name}' must be numbers")
        feeds[name] = given.astype(dtype, copy=False)
        if feeds[name].dtype.kind in "biu" and not np.array_equal(feeds[name], given):
            raise Error(f"input '{name}' has values that are no {dtype}")
    return feeds


class _Predictor:
    def __init__(self, pickled: bytes, outputs: list[str] | None, keep: list[str] | None):
        self.net, self.outputs, self.keep = _revive(pickled), outputs, keep

    def __call__(self, batch: Arrays) -> Arrays:
        feeds = _typed(self.net, batch)
        results = self.net.run(feeds, self.outputs)
        rows = len(next(iter(batch.values())))
        for name, result in results.items():
            if result.shape[:1] != (rows,):
                raise Error(f"output '{name}' has shape {result.shape}, for {rows} rows")
        kept = [name for name in batch if name not in feeds] if self.keep is None else self.keep
        return {name: batch[name] for name in kept} | results


def predict(
    dataset: "ray.data.Dataset",
    net: Inferencer,
    *,
    outputs: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
    batch_size: int = 64,
    **options: Any,
) -> "ray.data.Dataset":
    """Feeds the columns that are named as the model's inputs, and adds one for each output.

    The columns in `keep` stay; by default all but the inputs. `options` go to `map_batches`.
    """
    listed = [None if names is None else list(names) for names in (outputs, keep)]
    options.setdefault("num_cpus", 1)
    return dataset.map_batches(
        _Predictor,
        fn_constructor_args=(ray.put(pickle.dumps(net)), *listed),
        batch_size=batch_size,
        batch_format="numpy",
        **options,
    )


class _Replica:
    def __init__(self, pickled: bytes):
        self.net = _revive(pickled)

    async def run(self, feeds: Arrays, outputs: Sequence[str] | None = None) -> Arrays:
        """As Inferencer.run."""
        return await asyncio.to_thread(lambda: self.net.run(feeds, outputs))

    async def __call__(self, request: Any) -> Any:
        from starlette.responses import JSONResponse, Response

        try:
            results = await self.run(_typed(self.net, await request.json()))
            # Unlike JSONResponse, this writes NaN.
            text = json.dumps({name: result.tolist() for name, result in results.items()})
            return Response(text, media_type="application/json")
        except (Error, ValueError, TypeError) as error:
            return JSONResponse({"error": str(error)}, status_code=400)


def deployment(net: Inferencer, name: str = "ridgeline", **options: Any) -> Any:
    """An application for `ray.serve.run`. `options` go to `ray.serve.deployment`."""
    from ray import serve

    return serve.deployment(_Replica, name=name, **options).bind(pickle.dumps(net))
