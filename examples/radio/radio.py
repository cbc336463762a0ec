"""A small radio front end: mix a carrier down, filter it, and tell BPSK, QPSK and 8PSK apart.

    python examples/radio/radio.py [DEVICE]

It needs the onnx package. The signals are made up with functions on arrays, and the receiver is an
ONNX model with a complex64 input.
"""

import sys

import numpy as np
import onnx
from numpy.typing import NDArray

import ridgeline

ORDERS = {"BPSK": 2, "QPSK": 4, "8PSK": 8}
SYMBOLS, SAMPLES_PER_SYMBOL = 128, 8
CARRIER, NEIGHBOUR = 0.2, -0.17  # In cycles a sample.
TIMES = np.arange(SYMBOLS * SAMPLES_PER_SYMBOL)

# The n-th power of an n-PSK signal is a pure tone, whatever its phase and frequency error.
RECEIVER = """
<ir_version: 10, opset_import: ["": 21, "ridgeline": 1]>
receiver (complex64[batch, 1024] signal) => (float[batch, 3] scores) {
    mixed = ridgeline.ComplexMul(signal, oscillator)
    frames = Reshape(mixed, frame_shape)
    symbols = ridgeline.ComplexMatMul(frames, taps)
    squares = ridgeline.ComplexMul(symbols, symbols)
    fourths = ridgeline.ComplexMul(squares, squares)
    powers = Concat<axis=1>(squares, fourths)
    spectra = ridgeline.ComplexFFT<length=512>(powers)
    heights = ridgeline.ComplexAbs(spectra)
    peaks = ReduceMax<keepdims=0>(heights, last_axis)
    scores = Gemm(peaks, weights, bias)
}
"""


def transmit(count: int, seed: int) -> tuple[NDArray[np.complex64], NDArray[np.int64]]:
    """Signals at 0 dB above the noise, beside an equally strong tone; and their classes."""
    random = np.random.default_rng(seed)
    classes = random.integers(len(ORDERS), size=count)
    orders = np.array([*ORDERS.values()])[classes, None]
    phases = np.repeat(
        random.integers(orders, size=(count, SYMBOLS)) / orders, SAMPLES_PER_SYMBOL, 1
    )
    drift = random.uniform(-1e-3, 1e-3, (count, 1))
    turns = phases + (CARRIER + drift) * TIMES + random.random((count, 1))
    noise = random.normal(0, 0.5**0.5, (*turns.shape, 2)) @ [1, 1j]
    tones = ridgeline.complex.add(
        ridgeline.complex.exp(2j * np.pi * turns),
        ridgeline.complex.exp(2j * np.pi * NEIGHBOUR * TIMES),
    )
    return (tones + noise).astype(np.complex64), classes


def receiver(classifier: NDArray[np.float32], device: str) -> ridgeline.Inferencer:
    constants = {
        "oscillator": ridgeline.complex.exp(-2j * np.pi * CARRIER * TIMES).astype(np.complex64),
        "frame_shape": np.array([-1, 1, SYMBOLS, SAMPLES_PER_SYMBOL]),
        "taps": np.full(SAMPLES_PER_SYMBOL, 1 / SAMPLES_PER_SYMBOL, np.complex64),
        "last_axis": np.array([-1]),
        "weights": classifier[:2],
        "bias": classifier[2],
    }
    model = onnx.parser.parse_model(RECEIVER)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in constants.items())
    return ridgeline.Inferencer(model.SerializeToString(), device=device)


def main(device: str = "cpu") -> None:
    signals, classes = transmit(600, seed=0)
    untrained = receiver(np.zeros((3, 3), np.float32), device)
    peaks = untrained.run({"signal": signals}, outputs=["peaks"])["peaks"]
    features = np.column_stack([peaks, np.ones(len(peaks))])
    classifier = np.linalg.lstsq(features, np.eye(3)[classes])[0].astype(np.float32)

    signals, classes = transmit(1000, seed=1)
    guesses = receiver(classifier, device).run({"signal": signals})["scores"].argmax(1)
    for index, name in enumerate(ORDERS):
        print(f"{name}: {100 * np.mean(guesses[classes == index] == index):.1f}% right")


if __name__ == "__main__":
    main(*sys.argv[1:])
