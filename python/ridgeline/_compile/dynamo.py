"""The backend of `torch.compile`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.backends.debugging import boxed_nop
from torch.fx import GraphModule

import ridgeline
from ridgeline._compile.options import Options
from ridgeline._compile.partition import partition
from ridgeline._compile.rewrites import decompositions, keep_interpolation_whole, restore_batch_axes


class CompiledGraph:
    """What Ridgeline refuses is run again by PyTorch, which is safe since it writes to no input."""

    _boxed_call = True  # Tells PyTorch to pass one list.

    def __init__(self, original: GraphModule, partitioned: GraphModule, options: Options) -> None:
        self.original, self.run, self.options = original, partitioned.forward, options

    def __call__(self, inputs: list[Any]) -> Any:
        try:
            return self.run(*inputs)
        except (ridgeline.Error, OverflowError) as error:
            refusal = str(error)
        results = self.original.forward(*inputs)
        self.options.leave(f"a graph that it refused ({refusal})")
        self.run = self.original.forward
        return results


class GraphOnPlugin(CompiledGraph):
    """A plug-in may hold a model of its own, as an FPGA design does. So PyTorch never stands in
    for it, and the first results must be near PyTorch's."""

    checked = False

    def __call__(self, inputs: list[Any]) -> Any:
        results = self.run(*inputs)
        if not self.checked:
            for got, expected in zip(results, self.original.forward(*inputs), strict=True):
                is_real = isinstance(got, torch.Tensor) and got.is_floating_point()
                if is_real and torch.dist(got, expected) > torch.linalg.vector_norm(expected) / 2:
                    raise ridgeline.InvalidError(
                        f"the results of '{self.options.device}' are far from PyTorch's; it was "
                        "made for another model, or calibrated on other data"
                    )
            self.checked = True
        return results


def compile_graph(
    module: GraphModule,
    inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    **_hints: Any,
) -> Callable[..., Any]:
    settings = Options.parse(options, torch.get_num_threads())
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs):
        settings.leave("a graph that needs gradients")
        warnings.warn(
            "PyTorch runs this graph, since it needs gradients; for Ridgeline to run it, call the "
            "model under torch.no_grad() or torch.inference_mode()",
            stacklevel=1,
        )
        return module.forward

    def compile_inference(aten: GraphModule, _inputs: Sequence[Any]) -> Any:
        metadata: Any = torch._guards.TracingContext.get().fw_metadata
        placeholders = aten.graph.find_nodes(op="placeholder")
        static = {
            placeholders[index]
            for index in metadata.static_input_indices
            if not metadata.input_info[index].mutates_data
        }
        static.update(node for node in aten.graph.nodes if node.op == "get_attr")
        restore_batch_axes(aten)
        kind = GraphOnPlugin if ".so" in settings.device else CompiledGraph
        return kind(aten, partition(aten, static, settings), settings)

    keep_interpolation_whole(module)
    backend = aot_autograd(
        fw_compiler=boxed_nop, inference_compiler=compile_inference, decompositions=decompositions
    )
    return backend(module, inputs)
