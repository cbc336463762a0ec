"""Complex numbers and quaternions, as functions and as operators, against NumPy."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import command
import hypercomplex
import ridgeline
from graphs import CONFIGURATIONS, build, load, random
from instruction_sets import INSTRUCTION_SETS, select_or_skip

DEVICES = ["cpu", "opencl", "reference"]
COMPLEX_TYPES = [np.complex64, np.complex128]
EVERYWHERE = [*CONFIGURATIONS, {"device": "opencl", "strict": True}]


def numbers(*shape, dtype=np.complex64, seed=0):
    return (random(*shape, 2, dtype=np.float64, seed=seed) @ [1, 1j]).astype(dtype)


def assert_near(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    error = 100 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(got, expected, error, error * np.abs(expected).max(initial=0) / 10)


@pytest.mark.parametrize("dtype", COMPLEX_TYPES)
@pytest.mark.parametrize("device", DEVICES)
def test_complex_functions(device, dtype):
    a, b, c = (numbers(*shape, dtype=dtype) for shape in [(3, 5, 37), (5, 1), (37, 6)])
    cases = [(name, a, b) for name in ("add", "subtract", "multiply", "divide")]
    cases += [("conjugate", a), ("exp", a), ("sum", a), ("matmul", a, c), ("matmul", a, a[0, 0])]
    wide = numbers(37, 1000, dtype=dtype)
    cases += [("matmul", a[0, 0], c), ("matmul", a, wide), ("matmul", a[0, 0], a[1, 1])]
    for name, *operands in cases:
        got = getattr(ridgeline.complex, name)(*operands, device=device)
        assert_near(got, getattr(np, name)(*operands))
    assert_near(ridgeline.complex.magnitude(a, device=device), abs(a))
    got = ridgeline.complex.sum(a, (0, -1), keepdims=True, device=device)
    assert_near(got, a.sum((0, -1), keepdims=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("device", DEVICES)
def test_quaternion_functions(device, dtype):
    a, b, c = (random(*shape, 4, dtype=dtype) for shape in [(3, 5, 9), (5, 1), (9, 6)])
    for name, *operands in [("multiply", a, b), ("divide", a, b), ("matmul", a, c), ("exp", a)]:
        got = getattr(ridgeline.quaternion, name)(*operands, device=device)
        assert_near(got, getattr(hypercomplex, name)(*operands))
    got = ridgeline.quaternion.matmul(a[0, 0], c, device=device)
    assert_near(got, hypercomplex.matmul(a[0, :1], c)[0])
    assert_near(ridgeline.quaternion.add(a, b, device=device), a + b)
    assert_near(ridgeline.quaternion.conjugate(a, device=device), a * dtype([1, -1, -1, -1]))
    assert_near(ridgeline.quaternion.magnitude(a, device=device), np.linalg.norm(a, axis=-1))
    assert_near(ridgeline.quaternion.sum(a, -1, device=device), a.sum(-2))


@pytest.mark.parametrize("dtype", COMPLEX_TYPES)
@pytest.mark.parametrize("device", DEVICES)
def test_fourier_transforms(device, dtype):
    for length in (1, 2, 64, 210, 101):
        x = numbers(3, length, 2, dtype=dtype)
        assert_near(ridgeline.complex.fft(x, axis=1, device=device), np.fft.fft(x, axis=1))
        assert_near(ridgeline.complex.ifft(x, axis=1, device=device), np.fft.ifft(x, axis=1))
    for length in (50, 143):
        assert_near(
            ridgeline.complex.fft(x.T, length, 1, device=device), np.fft.fft(x.T, length, 1)
        )


@pytest.mark.parametrize("simd", INSTRUCTION_SETS)
def test_kernels_in_every_instruction_set(simd, monkeypatch):
    select_or_skip(simd, monkeypatch)
    shapes = [((n,), (n,)) for n in (0, 1, 7, 50_001)] + [
        ((3, 19), (3, 1)),
        ((), (9,)),
        ((4, 1), (5,)),
    ]
    for dtype in (np.float32, np.float64):
        for left, right in shapes:
            feeds = {
                "a": random(*left, 4, dtype=dtype),
                "b": random(*right, 4, dtype=dtype, seed=1),
            }
            y = load(build("y = ridgeline.QuaternionMul(a, b)", feeds)).run(feeds)["y"]
            assert_near(y, hypercomplex.multiply(*feeds.values()))
            model = build(
                "y = ridgeline.QuaternionConj(a)  z = ridgeline.QuaternionAbs(b)", feeds, "yz"
            )
            y, z = load(model).run(feeds).values()
            assert_near(y, feeds["a"] * dtype([1, -1, -1, -1]))
            assert_near(z, np.linalg.norm(feeds["b"], axis=-1))
            feeds = {name: x[..., 0] + 1j * x[..., 1] for name, x in feeds.items()}
            y = load(build("y = ridgeline.ComplexMul(a, b)", feeds)).run(feeds)["y"]
            assert_near(y, np.multiply(*feeds.values()))


@pytest.mark.parametrize("device", DEVICES)
def test_extreme_sizes_neither_overflow_nor_vanish(device):
    x = np.complex64([2e38 + 2e38j, 2e-38 - 4e-38j, 1j])
    np.testing.assert_allclose(ridgeline.complex.magnitude(x, device=device), abs(x), 1e-6)
    np.testing.assert_allclose(ridgeline.complex.divide(x, x, device=device), 1, 1e-6)
    special = np.complex64([0, complex(np.inf, 1), complex(np.nan, 1)])
    np.testing.assert_array_equal(ridgeline.complex.magnitude(special, device=device), abs(special))


@pytest.mark.parametrize("shape", [(3_000_001,), (5000, 3), (4100, 300)])
def test_long_sums_keep_their_precision(shape):
    x = numbers(*shape) + np.complex64(10.1)
    assert_near(ridgeline.complex.sum(x, 0), x.sum(0, np.complex128).astype(np.complex64))


def test_device_tensors_stay_on_their_device():
    x = numbers(5)
    net = load(
        build("y = ridgeline.ComplexConj(x)  z = ridgeline.ComplexAbs(x)", {"x": x}, "yz"),
        device="opencl",
    )
    y, z = net.run({"x": x}, on_device=True).values()
    assert_near(ridgeline.complex.multiply(y, 2j, device="opencl").numpy(), x.conj() * 2j)
    with pytest.raises(ridgeline.InvalidError, match="DeviceTensor of float32"):
        ridgeline.complex.exp(z, device="opencl")


def test_operands_are_promoted_and_may_have_any_strides():
    a = numbers(40, 50)
    wide = a.astype(np.complex128)
    for left, right in [
        (a, 2j),
        (a, a.real),
        (wide.T, a.T),
        (wide[::-2, ::3], [2]),
        (a.astype(">c8"), a),
    ]:
        assert_near(ridgeline.complex.multiply(left, right), np.multiply(left, right))
    assert_near(ridgeline.complex.multiply(np.int8([1, 2]), 300), np.complex64([300, 600]))
    i, j, k = np.eye(4)[1:].tolist()
    assert ridgeline.quaternion.multiply(i, j).tolist() == k


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ridgeline.complex.multiply(numbers(3), numbers(4)), "broadcast"),
        (
            lambda: ridgeline.complex.matmul(numbers(2, 3), numbers(4, 2)),
            r"MatMul of complex64\[2, 3\] and",
        ),
        (lambda: ridgeline.complex.exp(["text"]), "must be arrays of complex64"),
        (lambda: ridgeline.complex.fft(numbers(3), axis=1), "axis 1"),
        (lambda: ridgeline.quaternion.add(random(3), random(3)), "last axis of 4"),
        (lambda: ridgeline.quaternion.exp(numbers(4)), "must be arrays of float32"),
    ],
)
def test_bad_operands(call, message):
    with pytest.raises(ridgeline.InvalidError, match=message):
        call()


@pytest.mark.parametrize("dtype", COMPLEX_TYPES)
@pytest.mark.parametrize("options", EVERYWHERE, ids=str)
def test_onnx_operators_move_complex_tensors(options, dtype):
    x, w = numbers(20, 30, dtype=dtype), numbers(30, 3, dtype=dtype)
    nodes = """
        t = Transpose(x)  joined = Concat<axis=-1>(t, w)  picked = Gather(joined, rows)
        y = ridgeline.ComplexConj(picked)  parts = ridgeline.ComplexToParts(x)
        swapped = Gather<axis=-1>(parts, rows)  z = ridgeline.ComplexFromParts(swapped)"""
    model = build(
        nodes, {"x": x}, ["y", "z", "t"], constants={"w": w, "rows": [1, 0]}, dynamic=True
    )
    results = load(model, **options).run({"x": x})
    assert_near(results["y"], np.hstack([x.T, w])[[1, 0]].conj())
    assert_near(results["z"], 1j * x.conj())
    assert_near(results["t"], x.T)


def test_other_operators_say_what_to_use():
    with pytest.raises(ridgeline.UnsupportedError, match=r"Mul.*Complex operators"):
        load(build("y = Mul(x, x)", {"x": numbers(3)}))
    with pytest.raises(ridgeline.InvalidError, match="all must be complex, or all pairs"):
        load(build("y = ridgeline.ComplexMul(x, z)", {"x": numbers(2), "z": random(2)}))


@pytest.mark.parametrize("options", EVERYWHERE, ids=str)
@pytest.mark.parametrize(("narrow", "wide"), [(np.int8, np.int32), (np.int16, np.int64)])
def test_narrow_integers_give_exact_wide_ones(narrow, wide, options):
    least = np.iinfo(narrow).min
    feeds = {"a": narrow([[least, least], [3, -4]]), "b": narrow([[least, least], [1, 2]])}
    model = build("y = ridgeline.ComplexMul(a, b)  z = ridgeline.ComplexAdd(a, b)", feeds, "yz")
    y, z = load(model, **options).run(feeds).values()
    assert (y.dtype, y.tolist()) == (wide, [[0, 2 * least**2], [11, 2]])
    assert (z.dtype, z.tolist()) == (np.int32, [[2 * least, 2 * least], [4, -2]])


def test_the_command_reads_and_writes_complex_files(tmp_path):
    x = numbers(2, 3)
    model = command.save(build("y = ridgeline.ComplexExp(x)", {"x": x}), tmp_path)
    np.save(tmp_path / "x.npy", x.astype(">c8"))
    command.succeed("run", model, "--input", f"x={tmp_path / 'x.npy'}", "-o", tmp_path / "out")
    assert_near(np.load(tmp_path / "out" / "y.npy"), np.exp(x))
    np.savetxt(tmp_path / "x.txt", x.view(np.float32).reshape(-1, 2))
    command.succeed(
        "run", model, "-i", f"x={tmp_path / 'x.txt'}", "-o", tmp_path, "--format", "txt"
    )
    assert_near(np.loadtxt(tmp_path / "y.txt", np.float32).view(np.complex64), np.exp(x).ravel())
    assert "the protocol lacks" in command.fail("serve", model, "--port", 0)
    comparison = ridgeline.compare(
        ridgeline.Inferencer(model), ridgeline.Inferencer(model, device="reference"), {"x": x}
    )
    assert comparison.to_dict()["outputs"][0]["snr"] > 120


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_the_radio_example(device):
    script = Path(__file__).parents[2] / "examples" / "radio" / "radio.py"
    lines = subprocess.check_output([sys.executable, script, device], text=True).splitlines()
    assert [float(line.split()[1][:-1]) > 95 for line in lines] == [True] * 3
