import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import ridgeline
from command import fail, report, save, start, succeed
from graphs import assert_same, build, random

X = random(2, 3)
WEIGHTS = random(3, 4)
MODEL = build(
    "hidden = MatMul(x, w)  y = Relu(hidden)",
    {"x": (np.float32, ["batch", 3])},
    constants={"w": WEIGHTS},
)
ENCODER = build(
    """
    words = Gather(word_table, input_ids)
    types = Gather(type_table, token_type_ids)
    y = Add(words, types)
    """,
    dict.fromkeys(["input_ids", "token_type_ids", "mask"], (np.int64, ["batch", "length"])),
    constants={"word_table": random(2, 4), "type_table": random(1, 4)},
)


@pytest.fixture(autouse=True)
def _work_in_a_folder_with_a_model_and_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(MODEL, tmp_path)
    np.save("x.npy", X)
    np.save("ids.npy", np.zeros((3, 5), np.int64))


@pytest.mark.parametrize(
    "options",
    [[], ["--device", "reference"], ["--threads", "2", "--strict"], ["--no-optimize"]],
    ids=str,
)
def test_run_writes_the_outputs(options):
    process = succeed("run", "--input", "x=x.npy", "model.onnx", "-o", "a/b", *options)
    assert process.stdout.split() == ["y", "float32", "[2,", "4]", "a/b/y.npy"]
    assert not process.stderr
    assert_same(np.load("a/b/y.npy"), np.maximum(X @ WEIGHTS, 0))


def test_run_writes_any_tensor():
    assert report("run", "model.onnx", "-i", "x=x.npy", "--output", "hidden", "-o", ".") == {
        "precision": "f32",
        "outputs": [
            {"name": "hidden", "dtype": "float32", "shape": [2, 4], "file": "./hidden.npy"}
        ],
    }
    assert_same(np.load("hidden.npy"), X @ WEIGHTS)


def test_tensor_names_become_safe_and_distinct_files(tmp_path):
    names = ["a/b", "a_b", "A_B", "a_b+2", "../up", "..", "-rf", "line\n\x1b[31m", "é", "n" * 999]
    nodes = [onnx.helper.make_node("Add", ["x=1", f"c{i}"], [y]) for i, y in enumerate(names)]
    constants = {f"c{i}": np.float32(i) for i in range(len(names))}
    model = save(build(nodes, {"x=1": X}, names, constants=constants), tmp_path)
    arguments = ["run", model, "--input", "x=1=x.npy", "-o", "out"]
    outputs = report(*arguments)["outputs"]
    assert [output["name"] for output in outputs] == names
    assert outputs[1]["file"] == "out/a_b.npy"
    assert len({path.name.lower() for path in Path("out").glob("[!.-]*.npy")}) == len(names)
    for i, output in enumerate(outputs):
        assert_same(np.load(output["file"]), X + i)
    lines = succeed(*arguments).stdout.splitlines()
    assert len(lines) == len(names)
    assert all(line.isprintable() for line in lines)


def test_inspect_describes_the_model():
    description = report("inspect", "model.onnx")
    assert description["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["batch", 3]}]
    assert [output["name"] for output in description["outputs"]] == ["y"]
    assert {op["type"]: op["count"] for op in description["operators"]} == {"MatMul": 1, "Relu": 1}
    assert description["tensor_names"] == ["hidden", "y"]
    assert "placement" not in description
    text = succeed("inspect", "model.onnx").stdout
    assert all(word in text for word in ("[batch, 3]", "MatMul", "opset 21", "hidden"))


def test_inspect_marks_unsupported_operators(tmp_path):
    model = save(build("h = Levitate(x)  y = Relu(h)", {"x": X}), tmp_path)
    operators = report("inspect", model)["operators"]
    assert {op["type"]: op["supported"] for op in operators} == {"Levitate": False, "Relu": True}
    assert succeed("inspect", model).stdout.count("UNSUPPORTED") == 1
    assert "Levitate" in fail("inspect", model, "--device", "cpu")


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("flags", [[], ["--no-optimize"]], ids=str)
def test_inspect_shows_placement(device, flags):
    arguments = ["inspect", "model.onnx", "--device", device, *flags]
    expected = ridgeline.Inferencer("model.onnx", device, optimize=not flags).placement()
    assert report(*arguments)["placement"] == [node._asdict() for node in expected]
    assert device in succeed(*arguments).stdout.partition("Placement")[2]


def test_bench_reports_times_and_memory():
    result = report("bench", "model.onnx", "--runs", 20, "--threads", 3)
    assert (result["runs"], result["threads"]) == (20, 3)
    assert 0 < result["min_ms"] <= result["p10_ms"] <= result["median_ms"] <= result["p90_ms"]
    assert 0 < result["load_ms"] < result["first_result_ms"]
    larger = report("bench", "model.onnx", "--seconds", 0.01, "--dim", "batch=2000000")
    assert larger["peak_memory_bytes"] > result["peak_memory_bytes"] + 2000000 * 6 * 4


def test_bench_says_what_it_assumed():
    process = succeed("bench", "model.onnx", "--runs", 1)
    assert process.stderr == "assuming --dim batch=1\n"
    assert "x  float32  [1, 3]  random" in process.stdout


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ([], [1, 1]),
        (["--dim", "length=7"], [1, 7]),
        (["--dim", "length=7", "--dim", "batch=0"], [0, 7]),
        (["--shape", "mask=2x9"], [2, 9]),
        (["--input", "input_ids=ids.npy"], [3, 5]),
    ],
    ids=str,
)
def test_made_up_inputs_agree_with_each_other(options, shape, tmp_path):
    inputs = report("bench", save(ENCODER, tmp_path), "--runs", 1, *options)["inputs"]
    assert [entry["shape"] for entry in inputs] == [shape] * 3
    assert {entry["name"]: entry["values"] for entry in inputs}["mask"] == "all 1"


def test_bench_needs_a_shape_where_the_model_has_none(tmp_path):
    model = save(build("y = Relu(x)", {"x": (np.float32, None)}), tmp_path)
    assert "--shape" in fail("bench", model)


def test_devices():
    command = [sys.executable, "-m", "ridgeline", "devices", "--json"]
    listed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert listed["devices"] == [device._asdict() for device in ridgeline.devices(missing=True)]
    names = [line.split()[0] for line in succeed("devices").stdout.splitlines()]
    assert names == [device["name"] for device in listed["devices"]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run model.onnx -i x=none.npy -o out", "none.npy"),
        ("run model.onnx -i x=x.npy -i x=x.npy -o out", "twice"),
        ("run model.onnx -i x=x.npy -o x.npy/out", "cannot create the folder"),
        ("run model.onnx -i x=x.npy -o out --output nothing", "nothing"),
        ("run model.onnx -i x=x.npy -o out --device abacus", "abacus"),
        ("bench model.onnx --dim bach=2", "no dynamic axis 'bach'; it has 'batch'"),
        ("bench model.onnx --shape y=2x3", "no input 'y'; its inputs are 'x'"),
        ("bench model.onnx --shape x=2x4", "[2, 4]"),
        ("bench model.onnx --shape x=1x3 -i x=x.npy", "has shape [2, 3], but [1, 3] was given"),
        ("run model.onnx -i x=x.npy -t CPU -d 1", "no device 'cpu:1'"),
        (f"bench model.onnx --dim batch={2**62}", "2^48"),
    ],
)
def test_failures(arguments, cause):
    assert cause in fail(*arguments.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sing", "sing"),
        ("run -o out", "model"),
        ("run model.onnx --format txt", "--output-dir"),
        ("run model.onnx --format png -o out", "png"),
        ("run model.onnx --layout whc", "'whc'"),
        ("run model.onnx --all-layers --output y", "excludes"),
        ("run -i a.json -i b.json", "one config"),
        ("verify", "cases"),
        ("run model.onnx -o out --input x.npy", "NAME=FILE"),
        ("run model.onnx -o out --threads 0", "--threads"),
        ("inspect model.onnx --loud", "--loud"),
        ("inspect model.onnx --strict", "--device"),
        ("bench model.onnx --dim batch=-1", "AXIS=SIZE"),
        ("bench model.onnx --dim batch=1x2", "AXIS=SIZE"),
        ("bench model.onnx --shape x=1,3", "1x3"),
        ("bench model.onnx --shape x=1x", "1x3"),
        ("bench model.onnx --runs 0", "--runs"),
    ],
)
def test_wrong_usage(arguments, cause):
    assert cause in fail(*arguments.split(), status=2)


def test_help():
    assert "--shape" in succeed("bench", "--help").stdout
    bare = start()
    assert (bare.returncode, bare.stdout) == (2, "")
    assert "inspect" in bare.stderr


def test_an_unwritable_report_is_a_failure():
    with open("/dev/full", "w") as full:
        assert "cannot write" in fail("devices", stdout=full)


def test_a_build_config_has_what_all_its_models_need(tmp_path):
    paths = []
    for nodes, dtype in [("y = Tanh(x)", np.float64), ("y = ReduceSum(x)", np.int32)]:
        (folder := tmp_path / dtype.__name__).mkdir()
        paths.append(save(build(nodes, {"x": random(3, dtype=dtype)}), folder))
    config = report("inspect", "--build-config", *paths, "--precision", "i16")
    assert config["operators"] == ["ReduceSum", "Tanh"]
    assert {"elementwise", "reduce"} <= {*config["kernels"]}
    assert "matmul" not in config["kernels"]
    assert config["types"] == ["bool", "float32", "float64", "int32", "int64"]
    assert (config["functions"], config["devices"], config["features"]) == (
        ["tanh"],
        ["cpu"],
        ["i16"],
    )
    assert "set(RIDGELINE_OPERATORS Tanh)" in succeed("inspect", "--build-config", paths[0]).stdout
    assert "--build-config" in fail("inspect", *paths, status=2)
