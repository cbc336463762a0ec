"""Writes the fuzzer's first inputs and its past findings: seeds.py FOLDER."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import onnx

from bench.conformance import data_sets_of, load_cases, model_of
from random_graphs import RandomGraph
from small_networks import INTEGER_NETWORKS

ROOT = Path(__file__).parents[2]


def models():
    """ONNX's own cases, with their integer inputs built in, and random graphs."""
    for case in load_cases("node"):
        model = model_of(case)
        for declared, value in zip(model.graph.input, data_sets_of(case)[0][0], strict=False):
            if isinstance(value, np.ndarray) and value.dtype.kind == "i" and value.size < 16:
                model.graph.initializer.append(onnx.numpy_helper.from_array(value, declared.name))
        model.graph.name = "g"
        yield model
    yield from (RandomGraph(seed).model() for seed in range(300))
    yield from (make().model for make in INTEGER_NETWORKS.values())


def tensor_files():
    x = np.arange(12, dtype=np.float32).reshape(2, 2, 1, 3)
    for array in (x, x.T, x.astype(">i8"), x > 1, x * 1j):
        np.save(file := io.BytesIO(), array)
        yield b"\0\1" + file.getvalue()
    for save in (np.savez, np.savez_compressed):
        save(file := io.BytesIO(), x=x, y=x)
        yield b"\1\1" + file.getvalue()
    yield b"\2\1" + onnx.numpy_helper.from_array(x).SerializeToString()
    yield b"\2\1" + onnx.helper.make_tensor("x", 7, [2], [1, -2]).SerializeToString()
    for kind in (1, 3, 7, 9, 10, 14):
        yield bytes([3, kind]) + x.tobytes()
        yield bytes([4, kind]) + b"\xef\xbb\xbf# six\r\n[1, 0; 1e0 -0]\n'1' 1 0 1 0 0 1 1.0"


def bodies():
    names = {1: "FP32", 2: "UINT8", 7: "INT64", 9: "BOOL", 10: "FP16"}
    mask = {"name": "mask", "datatype": "BOOL", "shape": [2], "parameters": {"binary_data_size": 2}}
    for kind, name in names.items():
        x = {"name": "x", "datatype": name, "shape": [2, 1], "data": [[kind == 9 or 1]] * 2}
        outputs = [{"name": "z", "parameters": {"binary_data": True}}]
        body = {"id": "a", "inputs": [x, mask], "outputs": outputs, "parameters": {"timeout": 5}}
        yield bytes([kind]) + json.dumps(body).encode() + b"\0\1\0"


SEEDS = {
    "onnx": lambda: (x.SerializeToString() for x in models() if x.ByteSize() < 1 << 14),
    "bundle": lambda: (x.read_bytes() for x in ROOT.glob("tests/python/bundles/*.ridge")),
    "tensor_file": tensor_files,
    "run_config": lambda: (x.read_bytes() for x in ROOT.glob("examples/fashion_mnist/*.json")),
    "options": lambda: [
        b"\0cpu,max_qps=4,ocm_tiles=8,ocm_tile_size=32M,ocm_page_size=16K,poll_us=5,log=queue:debug",
        b"\1fma:2,add.256:2,load:1",
        b"\0028",
        b"\3ort(provider=QNN, a=b), cuda:1,./x.so",
    ],
    "http": bodies,
}

if __name__ == "__main__":
    for target, make in SEEDS.items():
        (folder := Path(sys.argv[1], target)).mkdir(parents=True, exist_ok=True)
        findings = (x.read_bytes() for x in ROOT.glob(f"tests/fuzz/findings/{target}/*"))
        for index, seed in enumerate([*make(), *findings]):
            (folder / f"seed{index}").write_bytes(seed)
