"""The backend of `tensorplay.compile`: TensorPlay's own exporter, and DLPack both ways."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnx import helper
from tensorplay.onnx import DEFAULT_OPSET_VERSION, _Converter

import ridgeline
import tensorplay
from ridgeline._compile.options import Options
from ridgeline._compile.packed import PackedModels


def has_effects(node: Any) -> bool:
    """Whether it draws random numbers or writes to a tensor. An exported graph would do neither."""
    name = getattr(node.target, "__name__", str(node.target))
    trains = any(x is True for x in (*node.args, *node.kwargs.values()))
    writes = name.endswith("_") or name in ("iadd", "isub", "imul", "itruediv", "setitem")
    return node.op.startswith("call") and (
        writes or "rand" in name or (trains and ("dropout" in name or name.endswith("_norm")))
    )


class CompiledGraph:
    def __init__(self, module: Any, options: Options) -> None:
        self.module, self.options = module, options
        self.attributes = [node.target for node in module.graph.nodes if node.op == "get_attr"]
        self.declined = False
        self.inputs: Sequence[Any] = ()
        # TensorPlay exports for fixed shapes, and has no object that stands for a storage.
        self.models_for = functools.lru_cache(16)(lambda _key: PackedModels(self.pack, lambda x: x))

    def pack(self, _weights: Sequence[Any]) -> ridgeline.Inferencer:
        # In TensorPlay 1.0.0, `onnx.export` fails on one of its own imports.
        graph = _Converter(
            self.module,
            {x.name: y for x, y in zip(self.module.graph.placeholders, self.inputs, strict=True)},
            opset_version=DEFAULT_OPSET_VERSION,
            input_names=[f"input{index}" for index in range(len(self.inputs))],
            output_names=None,
            dynamic_axes=None,
        ).convert()
        opsets = [helper.make_opsetid("", DEFAULT_OPSET_VERSION)]
        return self.options.load(helper.make_model(graph, opset_imports=opsets).SerializeToString())

    def net_for(self, inputs: Sequence[Any]) -> ridgeline.Inferencer | None:
        weights = [self.module._get_attr(name) for name in self.attributes]
        weights = [x for x in weights if isinstance(x, tensorplay.Tensor)]
        if tensorplay.is_grad_enabled() and any(x.requires_grad for x in (*inputs, *weights)):
            self.options.leave("a graph that needs gradients")
            return None
        self.inputs = inputs
        try:
            shapes = tuple(tuple(x.shape) for x in (*inputs, *weights))
            places = tuple((x.data_ptr(), *x.stride()) for x in weights)
            return self.models_for((shapes, places)).net_for(weights)
        except Exception as error:  # The exporter's errors have no common base.
            self.options.leave(f"a graph that it could not export or load ({error})")
            self.declined = True
            return None
        finally:
            self.inputs = ()

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        is_plain = not named and all(
            isinstance(x, tensorplay.Tensor) and x.device.type == "cpu" for x in inputs
        )
        net = self.net_for(inputs) if is_plain and not self.declined else None
        if net is None:
            return self.module(*inputs, **named)
        feeds = {x.name: inputs[int(x.name.removeprefix("input"))].detach() for x in net.inputs}
        results = [tensorplay.from_dlpack(array) for array in net.run(feeds).values()]
        returned = self.module.graph.output_node.args[0]
        return type(returned)(results) if isinstance(returned, list | tuple) else results[0]


def compile_graph(
    module: Any, _inputs: Sequence[Any], options: Mapping[str, Any] | None = None, **_hints: Any
) -> Callable[..., Any]:
    settings = Options.parse(options, tensorplay.get_num_threads())
    returned = module.graph.output_node.args[0]
    results = returned if type(returned) in (list, tuple) else [returned]
    if any(map(has_effects, module.graph.nodes)):
        settings.leave("a graph that writes in place, trains or draws random numbers")
    elif not all(isinstance(result, tensorplay.graph.Node) for result in results):
        settings.leave("a graph that returns more than a flat list of tensors")
    else:
        return CompiledGraph(module, settings)
    return module  # type: ignore[no-any-return]
