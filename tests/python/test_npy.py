""".npy files against NumPy's own, through the command line."""

import io

import ml_dtypes
import numpy as np
import pytest

from command import fail, save, succeed
from graphs import assert_same, build, random

X = random(2, 3, 4)
TYPES = ["f2", "f4", "f8", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]


def encode(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + X.tobytes()


def with_shape(text):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {text}}}")


def copy_arguments(contents, example, folder):
    (folder / "x.npy").write_bytes(contents)
    model = save(build("y = Identity(x)", {"x": example}), folder)
    return "run", model, "--input", f"x={folder / 'x.npy'}", "-o", folder


def assert_reads_as(contents, expected, folder):
    succeed(*copy_arguments(contents, expected, folder))
    assert_same(np.load(folder / "y.npy"), expected, tolerance=0)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("dtype", TYPES)
def test_types(dtype, byte_order, tmp_path):
    array = random(3, 5, dtype=dtype)
    assert_reads_as(encode(array.astype(byte_order + dtype)), array, tmp_path)


def test_bfloat16_is_two_raw_bytes(tmp_path):
    array = X.astype(ml_dtypes.bfloat16)
    succeed(*copy_arguments(encode(array), array, tmp_path))
    assert_same(np.load(tmp_path / "y.npy").view(array.dtype), array, tolerance=0)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2), (1,) * 32, (300, 500)])
def test_shapes(shape, tmp_path):
    assert_reads_as(encode(random(*shape)), random(*shape), tmp_path)


@pytest.mark.parametrize(
    "contents",
    [
        pytest.param(encode(np.asfortranarray(X)), id="fortran"),
        pytest.param(encode(X, (2, 0)), id="version 2"),
        pytest.param(encode(X, (3, 0)), id="version 3"),
        pytest.param(with_shape("(2L, 3L, 4L)"), id="python 2"),
        pytest.param(
            with_header('{"shape":(2,3,4),"fortran_order":False,"descr":"<f4"}'), id="reordered"
        ),
    ],
)
def test_variants(contents, tmp_path):
    assert_reads_as(contents, X, tmp_path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "not a .npy file"),
        (b"1,2,3\n", "not a .npy file"),
        (b"PK\x03\x04", ".npz"),
        (b"\x93NUMPY\x04\x00", "version 4"),
        *[(encode(X)[:length], "truncated") for length in (6, 9, 40, -1)],
        (encode(X.astype("M8[s]")), "'<M8[s]' is not supported"),
        (encode(np.array([None])), "'|O' is not supported"),
        (encode(np.zeros(2, "f4,i4")), "structured"),
        (with_header("{'descr': '<f4', 'shape': (24,)}"), "malformed"),
        (with_header("{'descr"), "malformed"),
        (with_shape("(2, 3"), "malformed"),
        (with_shape(f"({10**30},)"), "malformed"),
        (with_shape("(-1,)"), "negative"),
        (with_shape(f"({2**40},)"), "truncated"),
        (with_shape(f"({2**40}, {2**40})"), "2^48"),
        (with_shape((1,) * 33), "32 axes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(contents, cause, tmp_path):
    message = fail(*copy_arguments(contents, X, tmp_path))
    assert "x.npy" in message
    assert cause in message


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "y.npy").mkdir()
    assert "cannot write" in fail(*copy_arguments(encode(X), X, tmp_path))
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "x.npy", "y.npy"}
