"""Test the CUDA devices, and time them beside PyTorch. It downloads and builds nothing.

Ridgeline runs as its command, so this Python needs only torch, torchvision and onnx.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import torchvision  # type: ignore[import-untyped]
from torch import Tensor, nn

from bench.accuracy import MINIMUM_SNR, snr
from bench.arguments import positive
from bench.report import milliseconds, table
from bench.worker import EngineError

Run = Callable[[Tensor], Tensor]


def encoder() -> nn.Module:
    """Of the size of BERT-base."""
    layer = nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", batch_first=True)
    return nn.TransformerEncoder(layer, 12, enable_nested_tensor=False)


MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    name: (partial(torchvision.models.get_model, name), (3, 224, 224))
    for name in ("resnet18", "resnet50", "mobilenet_v2", "convnext_tiny")
} | {"encoder": (encoder, (128, 768))}


def ridgeline(program: Path, *arguments: object) -> str:
    # Without a toolkit, NVIDIA's libraries are those beside PyTorch.
    folders = [program.resolve().parent, *Path(torch.__file__).parents[1].glob("nvidia/*/lib")]
    path = ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *map(str, folders)]))
    command, environment = [str(program), *map(str, arguments)], {"LD_LIBRARY_PATH": path}
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if process.returncode != 0:
        failures = [line for line in process.stdout.splitlines() if not line.startswith("ok")]
        raise EngineError("\n".join([*failures, process.stderr, f"status {process.returncode}"]))
    return process.stdout


def as_graph(module: nn.Module, example: Tensor) -> Run:
    """Replays a CUDA graph. The module has run before, as capturing needs."""
    graph, slot = torch.cuda.CUDAGraph(), example.cuda()
    with torch.cuda.graph(graph):
        result: Tensor = module(slot)

    def run(x: Tensor) -> Tensor:
        slot.copy_(x)
        graph.replay()
        return result.cpu()

    return run


def median_seconds(run: Run, x: Tensor, runs: int) -> float:
    times = []
    for _ in range(runs + 3):
        start = time.perf_counter()
        run(x)
        times.append(time.perf_counter() - start)
    return median(times[3:])


@torch.no_grad()
def time_pytorch(module: nn.Module, x: Tensor, device: str, runs: int) -> dict[str, float]:
    """From the host's memory to the host's, as Ridgeline is timed."""
    module.to(device)
    seconds = {"eager": median_seconds(lambda x: module(x.to(device)).cpu(), x, runs)}
    if device == "cuda":
        seconds["CUDA graph"] = median_seconds(as_graph(module, x), x, runs)
    return seconds


def measure(name: str, batch: int, options: Any, folder: Path) -> list[dict[str, str]]:
    torch.manual_seed(0)
    build, shape = MODELS[name]
    module, x, path = build().eval(), torch.randn(batch, *shape), folder / "model.onnx"
    torch.onnx.export(module, (x,), path, input_names=["x"], output_names=["y"], dynamo=False)
    np.save(folder / "x.npy", x.numpy())
    with torch.no_grad():  # On the CPU: on CUDA, PyTorch's fused encoder approximates GELU.
        expected = module(x).numpy()
    peers = time_pytorch(module, x, options.torch_device, options.runs)
    records = []
    for device in options.devices:
        common = path, "--device", device, "--strict", "--input", f"x={folder / 'x.npy'}"
        ridgeline(options.program, "run", *common, "--output-dir", folder)
        quality = snr(expected, np.load(folder / "y.npy"))
        if quality < MINIMUM_SNR:
            raise EngineError(f"{device} is wrong: {quality:.0f} dB")
        report = ridgeline(options.program, "bench", *common, "--runs", options.runs, "--json")
        ours = json.loads(report)["median_ms"] / 1e3
        record = {"Model": name, "Batch": str(batch), "Device": device, "ms": milliseconds(ours)}
        record |= {f"x {peer}": f"{seconds / ours:.2f}" for peer, seconds in peers.items()}
        records.append(record | {"SNR dB": f"{quality:.0f}"})
    return records


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    add = parser.add_argument
    add("program", type=Path, help="the ridgeline command")
    add("--devices", nargs="+", default=["cuda", "cudnn"], help="default: cuda cudnn")
    add("--precisions", nargs="+", default=["f32", "tf32", "f16"], help="those to verify")
    add("--torch-device", default="cuda", help="default: cuda")
    add("--models", nargs="+", choices=MODELS, default=list(MODELS), help="default: all")
    add("--batches", nargs="+", type=positive, default=[1, 32], help="default: 1 32")
    add("--runs", type=positive, default=100, help="default: 100")
    return parser.parse_args()


def main() -> int:
    options, failures = parse(), 0
    records: list[dict[str, str]] = []
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True

    def attempt(title: str, work: Callable[[], str]) -> None:
        """A machine with a GPU may be hard to come by, so one failure stops nothing else."""
        nonlocal failures
        try:
            print(f"{title}: {work()}", flush=True)
        except Exception as error:
            print(f"{title}: FAILED\n{error}", flush=True)
            failures += 1

    def verify(device: str, precision: str) -> str:
        arguments = "verify", "--device", device, "--precision", precision
        return ridgeline(options.program, *arguments).splitlines()[-1]

    def time_model(name: str, batch: int) -> str:
        with tempfile.TemporaryDirectory() as folder:
            records.extend(measure(name, batch, options, Path(folder)))
        return "right"

    for device, precision in product(options.devices, options.precisions):
        attempt(f"{device} in {precision}", partial(verify, device, precision))
    attempt("peak", partial(ridgeline, options.program, "peak", "--device", options.devices[0]))
    for name, batch in product(options.models, options.batches):
        attempt(f"{name} at batch {batch}", partial(time_model, name, batch))
    if records:
        print(table(records))
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
