"""Matmul on `opencl` beside CLBlast on the same device. Both operands are there already."""

import ctypes
import time
from collections.abc import Callable, Iterator
from ctypes import byref, c_float, c_size_t, c_void_p
from statistics import median
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import ridgeline
from bench.accuracy import MINIMUM_SNR, snr
from bench.worker import ROUND_SECONDS, EngineError

Matrix = NDArray[np.float32]

# M, K and N.
SIZES = [
    (64, 64, 64),
    (256, 256, 256),
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (1000, 333, 777),
    (128, 768, 3072),
    (3136, 576, 64),
    (8, 2048, 2048),
    (1, 4096, 4096),
]

ALL_DEVICES, COPY_HOST_MEMORY = 0xFFFFFFFF, 1 << 5
ROW_MAJOR, AS_IT_IS, TRANSPOSED = 101, 111, 112


class ClBlast:
    def __init__(self, a: Matrix, b: Matrix):
        self.cl, self.blas = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        platform, device = c_void_p(), c_void_p()
        self.cl.clGetPlatformIDs(1, byref(platform), None)
        self.cl.clGetDeviceIDs(platform, c_size_t(ALL_DEVICES), 1, byref(device), None)
        context = self.create("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self.create("clCreateCommandQueue", context, device, c_size_t(0))
        self.c = np.zeros((len(a), b.shape[1]), np.float32)
        self.sizes = [c_size_t(size) for size in (*a.shape, b.shape[1])]
        flags = c_size_t(COPY_HOST_MEMORY)
        self.buffers = [
            self.create("clCreateBuffer", context, flags, c_size_t(x.nbytes), x.ctypes)
            for x in (a, b, self.c)
        ]

    def create(self, name: str, *arguments: Any) -> c_void_p:
        function = getattr(self.cl, name)
        function.restype = c_void_p
        return c_void_p(function(*arguments, None))

    def run(self) -> None:
        """Its routine for a vector is the faster one for one row."""
        (m, k, n), (a, b, c) = self.sizes, self.buffers
        start, step, one, zero = c_size_t(0), c_size_t(1), c_float(1), c_float(0)
        if m.value == 1:
            arguments = [TRANSPOSED, k, n, one, b, start, n, a, start, step, zero, c, start, step]
        else:
            arguments = [AS_IT_IS, AS_IT_IS, m, n, k, one, a, start, k, b, start, n, zero]
            arguments += [c, start, n]
        routine = self.blas.CLBlastSgemv if m.value == 1 else self.blas.CLBlastSgemm
        if status := routine(ROW_MAJOR, *arguments, byref(self.queue), None):
            raise EngineError(f"CLBlast failed with status {status}")
        self.cl.clFinish(self.queue)

    def result(self) -> Matrix:
        span = c_size_t(0), c_size_t(self.c.nbytes)
        self.cl.clEnqueueReadBuffer(
            self.queue, self.buffers[2], 1, *span, self.c.ctypes, 0, None, None
        )
        return self.c


class Ours:
    def __init__(self, a: Matrix, b: Matrix):
        text = "g (float[m, k] a, float[k, n] b) => (float[m, n] c) { c = MatMul(a, b) }"
        model = onnx.helper.make_model(onnx.parser.parse_graph(text))
        self.net = ridgeline.Inferencer(model.SerializeToString(), "opencl", strict=True)
        self.feeds = {k: ridgeline.DeviceTensor(x, "opencl") for k, x in {"a": a, "b": b}.items()}

    def run(self) -> None:
        self.c = self.net.run(self.feeds, on_device=True)["c"]
        ridgeline.synchronize("opencl")

    def result(self) -> Matrix:
        return np.asarray(self.c.numpy())


def time_round(run: Callable[[], None]) -> float:
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return median(times)


def records(rounds: int) -> Iterator[dict[str, str]]:
    random = np.random.default_rng(0)
    for m, k, n in SIZES:
        a, b = (random.standard_normal(shape, np.float32) for shape in ((m, k), (k, n)))
        pair = Ours(a, b), ClBlast(a, b)
        for engine in pair:
            engine.run()
            if snr(np.einsum("mk,kn", a, b), engine.result(), logits=False) < MINIMUM_SNR:
                raise EngineError(f"{type(engine).__name__} is wrong at {m}x{k}x{n}")
        turns = [[time_round(engine.run) for engine in pair] for _ in range(rounds)]
        ours, theirs = (2e-9 * m * k * n / median(times) for times in zip(*turns, strict=True))
        yield {
            "M x K x N": f"{m} x {k} x {n}",
            "Ridgeline GFLOP/s": f"{ours:.1f}",
            "CLBlast GFLOP/s": f"{theirs:.1f}",
            "x CLBlast": f"{ours / theirs:.2f}",
        }
