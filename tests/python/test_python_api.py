import collections
import concurrent.futures
import gc
import pickle
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import ridgeline
from command import save
from graphs import assert_same, build, load, random

WEIGHTS = random(3, 4)
X = random(2, 3)
HIDDEN = X @ WEIGHTS
MODEL = build(
    "h = MatMul(x, w)  z = Relu(h)  a = Neg(z)",
    {"x": (np.float32, ["batch", 3])},
    ["z", "a"],
    constants={"w": WEIGHTS},
)
TYPES = [
    *("float16", "float32", "float64", "bool", "int8", "int16", "int32", "int64", "longlong"),
    *("uint8", "uint16", "uint32", "uint64", "ulonglong", ml_dtypes.bfloat16),
]


class Exported:
    """Offers an array through DLPack alone."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def identity(example):
    return load(build("y = Identity(x)", {"x": example}))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(
        array.shape
    )


def packed_field(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("padding", np.uint8)])
    records["value"] = array
    return records["value"]


# Each gives the same values in another layout.
WRITABLE_LAYOUTS = {
    "row-major": np.copy,
    "fortran": np.asfortranarray,
    "reversed": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "gaps": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "misaligned": misaligned,
    "dlpack": lambda array: Exported(array.copy()),
    "dlpack strided": lambda array: Exported(np.repeat(array, 2, axis=0)[1::2]),
}
LAYOUTS = WRITABLE_LAYOUTS | {
    "read-only": read_only,
    "dlpack read-only": lambda array: Exported(read_only(array)),
    "big-endian": lambda array: array.astype(">f4"),
    "odd strides": packed_field,
    "buffer": memoryview,
}


@pytest.fixture(scope="module")
def net():
    return load(MODEL)


@pytest.mark.parametrize("form", [str, Path, Path.read_bytes, lambda p: bytearray(p.read_bytes())])
def test_loads_paths_and_bytes(form, tmp_path):
    results = ridgeline.Inferencer(form(save(MODEL, tmp_path))).run({"x": X})
    assert list(results) == ["z", "a"]
    assert_same(results["a"], -np.maximum(HIDDEN, 0))


def test_bytes_find_external_weights_in_the_given_folder(tmp_path):
    model = onnx.load_from_string(MODEL.SerializeToString())
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    contents = (tmp_path / "m.onnx").read_bytes()
    net = ridgeline.Inferencer(contents, external_data_dir=tmp_path)
    assert_same(net.run({"x": X}, ["h"])["h"], HIDDEN)
    with pytest.raises(ridgeline.Error, match="external"):
        ridgeline.Inferencer(contents)


def test_describes_the_model():
    model = build("h = Neg(x)  y = Abs(h)", {"x": (np.int32, ["batch", None, 3])})
    onnx.helper.set_model_props(model, {"author": "Zoë"})
    net = load(model, threads=np.int64(3))
    assert net.inputs == [ridgeline.TensorInfo("x", np.int32, ("batch", None, 3))]
    assert [output.name for output in net.outputs] == ["y"]
    assert (net.metadata, net.tensor_names, net.threads) == ({"author": "Zoë"}, ["h", "y"], 3)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_placement_names_the_device(device):
    assert device in [entry.name for entry in ridgeline.devices()]
    placement = load(MODEL, device=device, optimize=False).placement()
    (product,) = [node for node in placement if node.op == "matmul"]
    assert (product.device, product.reason, len(product.nodes)) == (device, "", 1)


def test_returns_any_tensors_in_the_order_asked(net):
    results = net.run({"x": X}, outputs=("a", "h"))
    assert list(results) == ["a", "h"]
    assert_same(results["h"], HIDDEN)


def test_takes_any_mapping(net):
    assert_same(net.run(collections.UserDict(x=X), ["h"])["h"], HIDDEN)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_any_layout(net, layout):
    assert_same(net.run({"x": LAYOUTS[layout](X)}, ["h"])["h"], HIDDEN)


@pytest.mark.parametrize("x", [np.broadcast_to(X[0], (5, 3)), X[:0]], ids=["broadcast", "empty"])
def test_reads_degenerate_arrays(net, x):
    assert_same(net.run({"x": x}, ["h"])["h"], x @ WEIGHTS)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_writes_into_the_callers_memory(net, layout):
    buffer = WRITABLE_LAYOUTS[layout](np.full_like(HIDDEN, np.nan))
    results = net.run({"x": X}, out={"a": buffer})
    assert results["a"] is buffer
    written = buffer.array if isinstance(buffer, Exported) else buffer
    assert_same(written, -np.maximum(HIDDEN, 0))
    assert_same(results["z"], np.maximum(HIDDEN, 0))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_makes_the_round_trip(dtype):
    array = random(2, 5, dtype=dtype)
    net = identity(array)
    assert net.inputs[0].dtype == array.dtype
    assert_same(net.run({"x": array})["y"], array, tolerance=0)
    if dtype is not ml_dtypes.bfloat16:  # NumPy does not export it.
        assert_same(net.run({"x": Exported(array)})["y"], array, tolerance=0)
    scalar = array[0, 0]
    assert_same(identity(scalar).run({"x": scalar})["y"], scalar, tolerance=0)


@pytest.mark.parametrize("nodes", ["y = Identity(x)", "y = Transpose(x)", "y = Identity(w)"])
def test_results_own_their_memory(nodes):
    net = load(build(nodes, {"x": X}, constants={"w": X}))
    x = X.copy()
    first = net.run({"x": x})["y"]
    expected = first.copy()
    first[...] = -1
    second = net.run({"x": x})["y"]
    x[...] = -2
    del net, x
    gc.collect()
    assert (first == -1).all()
    assert_same(second, expected, tolerance=0)


def test_keeps_no_reference_to_arrays(net):
    x, buffer, wrong = X.copy(), np.empty_like(HIDDEN), WEIGHTS.copy()
    results = net.run({"x": x}, out={"a": buffer})
    net.run({"x": Exported(x)})
    with pytest.raises(ridgeline.Error):
        net.run({"x": wrong})
    watched = [weakref.ref(array) for array in (x, buffer, wrong, results["z"])]
    del x, buffer, wrong, results
    assert [reference() for reference in watched] == [None] * 4


def test_names_need_not_be_utf8():
    contents = build("y = Neg(NAME)", {"NAME": X}).SerializeToString()
    net = ridgeline.Inferencer(contents.replace(b"NAME", b"\xff\0\n."))
    assert_same(net.run({net.inputs[0].name: X})["y"], -X)


def test_many_threads_share_one_inferencer(net):
    def run(batch):
        x = random(batch % 7 + 1, 3, seed=batch)
        assert_same(net.run({"x": x}, ["h"])["h"], x @ WEIGHTS)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(400)))


def test_run_releases_the_gil():
    """With switching turned off, the other thread can only get in while `run` is running."""
    x = random(256, 256)
    net = load(build("y = MatMul(x, x)", {"x": x}), threads=1)
    gate, ran = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        for _ in range(5000):
            net.run({"x": x})
            if ran:
                break
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


class Unwilling:
    def __dlpack__(self, **options):
        raise BufferError("needs\na detach")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"feeds": None}, "feeds must be a dict"),
        ({"feeds": [X]}, "feeds must be a dict.*not list"),
        ({"feeds": {0: X}}, "name must be a str, not int"),
        ({"feeds": {"x": X.tolist()}}, "'x' must be a NumPy array.*not list"),
        ({"feeds": {"x": None}}, "'x' must be a NumPy array.*not NoneType"),
        ({"feeds": {"x\n": 1.0}}, "not float"),
        ({"feeds": {"x": X.astype(np.complex64)}}, "'x'.*complex64"),
        ({"feeds": {"x": X.astype(object)}}, "'x'.*object"),
        ({"feeds": {"x": X.astype(np.longdouble)}}, "'x'.*unsupported type"),
        ({"feeds": {"x": Unwilling()}}, "'x'.*a detach"),
        ({"feeds": {"x": np.zeros((1,) * 33, np.float32)}}, "33 axes"),
        ({"outputs": "h"}, "outputs must be a list of names, not str"),
        ({"outputs": [1]}, "must be a str, not int"),
        ({"outputs": ["nothing"]}, "nothing"),
        ({"out": HIDDEN}, "out must be a dict"),
        ({"out": {"nothing": HIDDEN.copy()}}, "nothing"),
        ({"out": {"z": read_only(HIDDEN)}}, "'z' is read-only"),
        ({"out": {"z": Exported(read_only(HIDDEN))}}, "'z' is read-only"),
        ({"out": {"z": np.float32(0)}}, "'z' is read-only"),
        ({"out": {"z": HIDDEN.astype(">f4")}}, "'z' needs native byte order"),
        ({"out": {"z": packed_field(HIDDEN)}}, "'z' needs.*strides"),
        ({"out": {"z": HIDDEN.astype(np.float64)}}, "float64"),
        ({"out": {"z": HIDDEN[:1].copy()}}, r"\[1, 4\]"),
    ],
)
def test_wrong_arguments_to_run(net, arguments, cause):
    with pytest.raises(ridgeline.InvalidError, match=cause) as error:
        net.run(**{"feeds": {"x": X}} | arguments)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": None}, "model must be a path or"),
        ({"model": MODEL}, "not ModelProto"),
        ({"model": "a\0b"}, "null"),
        ({"device": "abacus"}, "abacus"),
        ({"device": None}, "device must be a str"),
        ({"precision": "f7"}, "f7"),
        ({"threads": 0}, "threads"),
        ({"threads": 2**70}, "threads is out of range"),
        ({"threads": 1.5}, "threads must be an int"),
        ({"optimize": "no"}, "optimize must be True or False"),
        ({"external_data_dir": 3}, "external_data_dir"),
    ],
)
def test_wrong_options(arguments, cause):
    with pytest.raises(ridgeline.Error, match=cause):
        ridgeline.Inferencer(**{"model": MODEL.SerializeToString()} | arguments)


def test_errors_cross_process_boundaries():
    error = pickle.loads(pickle.dumps(ridgeline.UnsupportedError("cause")))
    assert (type(error), str(error)) == (ridgeline.UnsupportedError, "cause")


def test_stubs_list_what_the_module_has():
    stubs = Path(ridgeline.__file__).with_name("_core.pyi").read_text()
    names = [*vars(ridgeline._core), *vars(ridgeline.Inferencer)]
    missing = [name for name in names if name[0] != "_" and f" {name}" not in stubs]
    assert not missing


def test_the_module_is_the_command():
    command = [sys.executable, "-m", "ridgeline"]
    version = subprocess.check_output([*command, "--version"], text=True)
    assert version == f"ridgeline {ridgeline.__version__}\n"
    assert subprocess.run([*command, "sing"], capture_output=True).returncode == 2
