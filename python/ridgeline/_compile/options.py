import dataclasses
import logging
import os
from collections.abc import Mapping
from typing import Any

from onnx import TensorProto, helper

import ridgeline
from ridgeline import _core

LOG = logging.getLogger("ridgeline")


def threads_beside(framework_threads: int) -> int:
    own = _core.default_threads()
    return own if os.environ.get("RIDGELINE_THREADS") else min(own, framework_threads)


@dataclasses.dataclass(frozen=True)
class Options:
    threads: int
    precision: str = "f32"
    device: str = "cpu"
    strict: bool = False

    @staticmethod
    def parse(given: Mapping[str, Any] | None, framework_threads: int) -> "Options":
        known = [field.name for field in dataclasses.fields(Options)]
        for name in set(given or ()) - set(known):
            raise ridgeline.InvalidError(f"unknown option '{name}'; there are {', '.join(known)}")
        options = Options(**{"threads": threads_beside(framework_threads), **(given or {})})
        # A wrong option is an error here, where a model that does not load is only left out.
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [])
        options.load(helper.make_model(helper.make_graph([], "", [x], [x])).SerializeToString())
        return options

    def load(self, model: bytes | str) -> ridgeline.Inferencer:
        return ridgeline.Inferencer(
            model, self.device, precision=self.precision, threads=self.threads
        )

    def leave(self, what: str) -> None:
        """Notes something that the framework will run."""
        if self.strict:
            raise ridgeline.UnsupportedError(f"the backend is strict, and cannot take {what}")
        LOG.info("left to the framework: %s", what)
