"""A run of ATen nodes that Ridgeline takes, as a function of tensors."""

import functools
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch.fx import Node

import ridgeline
from ridgeline._compile.options import Options
from ridgeline._compile.packed import PackedModels
from ridgeline._compile.translation import Symbols, Translation, example, name_of

ALIGNMENT = 64


def to_feed(x: Any) -> Any:
    # Tensor.numpy would stop the caller's storage from ever being resized.
    return np.int64(x) if isinstance(x, int) else torch._C._to_dlpack(x)


def to_tensor(array: Any) -> torch.Tensor:
    if array.dtype.kind != "V":
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)


def gains_from_packing(weight: Node) -> bool:
    """An embedding table is read where it lies."""
    is_static = isinstance(example(weight), torch.Tensor) and all(
        isinstance(size, int) for size in example(weight).shape
    )
    return is_static and any(
        name_of(user.target) != "embedding" or user.args[0] is not weight for user in weight.users
    )


class Segment:
    def __init__(
        self,
        nodes: Sequence[Node],
        outputs: Sequence[Node],
        symbols: Symbols,
        static: Collection[Node],
        options: Options,
    ) -> None:
        self.__name__ = "ridgeline"
        self.options = options
        translation = Translation(symbols)
        for node in nodes:
            translation.add(node)
        # What follows may count on the strides that PyTorch's kernels give.
        orders = [example(node).dim_order() for node in outputs]
        self.restorers = [
            None if list(order) == sorted(order) else np.argsort(order).tolist() for order in orders
        ]
        self.model = translation.graph.model(
            [
                translation.values[node].permute(order)
                for node, order in zip(outputs, orders, strict=True)
            ]
        )
        sources = {info.name: translation.sources[info.name] for info in self.model.graph.input}
        packs = {
            name: node in static and gains_from_packing(node) for name, node in sources.items()
        }
        self.weight_names = [name for name in sources if packs[name]]
        self.feed_names = [name for name in sources if not packs[name]]
        self.inputs = [sources[name] for name in self.weight_names + self.feed_names]
        self.packed = PackedModels(self.pack, torch.Tensor.untyped_storage)

    def pack(self, weights: Sequence[torch.Tensor]) -> ridgeline.Inferencer:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        types = {info.name: info.type.tensor_type.elem_type for info in model.graph.input}
        with tempfile.TemporaryDirectory(prefix="ridgeline-") as folder:
            with Path(folder, "weights").open("wb") as file:
                for name, weight in zip(self.weight_names, weights, strict=True):
                    file.write(bytes(-file.tell() % ALIGNMENT))
                    tensor = model.graph.initializer.add(
                        name=name,
                        data_type=types[name],
                        dims=weight.shape,
                        data_location=onnx.TensorProto.EXTERNAL,
                    )
                    place = {"location": "weights", "offset": file.tell(), "length": weight.nbytes}
                    for key, value in place.items():
                        tensor.external_data.add(key=key, value=str(value))
                    flat = weight.detach().contiguous().as_strided([weight.numel()], [1])
                    file.write(np.from_dlpack(flat.view(torch.uint8)).data)
            Path(folder, "model.onnx").write_bytes(model.SerializeToString())
            return self.options.load(f"{folder}/model.onnx")

    @functools.cached_property
    def unpacked(self) -> ridgeline.Inferencer:
        return self.options.load(self.model.SerializeToString())

    def __call__(self, *inputs: Any) -> list[torch.Tensor]:
        count = len(self.weight_names)
        net, names = self.packed.net_for(inputs[:count]), self.feed_names
        if net is None:
            net, names, count = self.unpacked, self.weight_names + names, 0
        results = net.run(dict(zip(names, map(to_feed, inputs[count:]), strict=True)))
        return [
            to_tensor(array) if order is None else to_tensor(array).permute(order)
            for array, order in zip(results.values(), self.restorers, strict=True)
        ]
