"""The quantiser's options, accuracy and report, from Python and from the command line."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import command
import ridgeline
import small_networks
from graphs import assert_same, build, check, load, random, run_onnx_runtime
from integer_model import read_bundle, run_bundle
from small_networks import INTEGER_NETWORKS, MASKS, of_arrays, quantized, residual_cnn, weights

FASHION_MODEL = Path(__file__).parents[2] / "examples" / "fashion_mnist" / "model.onnx"
FASHION_DATA = Path("/usr/share/datasets/fashion-mnist")


def layers_of(report):
    return {layer["name"]: layer for layer in report.to_dict()["layers"]}


def fashion(name, offset):
    return np.frombuffer(
        gzip.decompress((FASHION_DATA / name).read_bytes()), np.uint8, offset=offset
    )


@pytest.mark.parametrize(("bits", "most_points"), [(8, 0.3), (16, 0.05)])
def test_fashion_mnist(bits, most_points, tmp_path):
    train, test = (
        fashion(f"{split}-images-idx3-ubyte.gz", 16).reshape(-1, 100, 1, 28, 28)
        for split in ("train", "t10k")
    )
    labels, path = fashion("t10k-labels-idx1-ubyte.gz", 8), tmp_path / "model.ridge"
    ridgeline.quantize(
        FASHION_MODEL, ({"image": x / np.float32(255)} for x in train[:5]), bits, path
    )

    def points(model):
        net = ridgeline.Inferencer(model)
        logits = [net.run({"image": x / np.float32(255)})["logits"] for x in test]
        return 100 * np.mean(np.concatenate(logits).argmax(1) == labels)

    before, after = points(FASHION_MODEL), points(path)
    print(f"{bits} bits: {before:.2f}% becomes {after:.2f}%")
    assert before > 92
    assert after >= before - most_points


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("bits", [8, 16])
def test_masks_are_not_calibrated_as_data(mask, bits, tmp_path):
    network = small_networks.bert(mask)
    path, report = quantized(network, tmp_path, bits=bits)
    assert report.snr > (25 if bits == 8 else 60)
    net, feeds = ridgeline.Inferencer(path), network.feed(0, 4)
    kept = feeds["mask"] == 1
    assert not kept.all()
    others = feeds | {"ids": np.where(kept, feeds["ids"], 49 - feeds["ids"])}
    np.testing.assert_array_equal(net.run(feeds)["y"][kept], net.run(others)["y"][kept])


def test_the_table_describes_the_integers(tmp_path):
    network = residual_cnn()
    path, _ = quantized(network, tmp_path)
    net, feeds = ridgeline.Inferencer(path), network.feed(0, 2)
    assert net.fixed_point == read_bundle(path.read_bytes())[1]
    for name in ("r1", "r2", "y"):
        entry = net.fixed_point[name]
        real, integers = net.run(feeds, outputs=[name, entry["integers"]]).values()
        assert integers.dtype == f"{'' if entry['signed'] else 'u'}int{entry['bits']}"
        assert all(1 <= scale < 2 for scale in entry["scale"])
        divisors = np.ldexp(entry["scale"], entry["radix"]).reshape(
            -1, *[1] * ~(entry["axis"] or -1)
        )
        np.testing.assert_allclose(real, integers / divisors, rtol=1e-6)


def test_powers_of_two_rescale_by_shifts(tmp_path):
    network = residual_cnn()
    path, _ = quantized(network, tmp_path, power_of_two=True)
    assert {
        s for entry in ridgeline.Inferencer(path).fixed_point.values() for s in entry["scale"]
    } == {1}
    values = run_bundle(path.read_bytes(), network.feed(0, 1))
    multipliers = np.concatenate([v[:, :2] for k, v in values.items() if k.endswith(":rescale")])
    assert not (multipliers & (multipliers - 1)).any()


def test_four_bit_weights_take_half_the_room(tmp_path):
    network = of_arrays("y = MatMul(x, w)", (512,), weights(0, w=(512, 512)))
    sizes = [quantized(network, tmp_path, weight_bits=b)[0].stat().st_size for b in (4, 8, 16)]
    assert np.diff(sizes) == pytest.approx([2**17, 2**18], rel=0.01)


def test_overrides(tmp_path):
    overrides = {"r?": 16, "c4": "w4a8", "r2": "float"}
    path, report = quantized(residual_cnn(), tmp_path, layers=overrides)
    widths = {k: (v["weight_bits"], v["input_bits"]) for k, v in layers_of(report).items()}
    assert widths == {
        "r1": (16, 16),
        "r3": (16, 16),
        "c4": (4, 8),
        "pooled": (None, 8),
        "y": (8, 8),
    }
    assert [node["name"] for node in report.to_dict()["floats"]] == ["r2"]
    assert [step.op for step in ridgeline.Inferencer(path).placement()].count("conv") == 1


def test_what_stays_in_float_is_listed(tmp_path):
    network = small_networks.lstm()
    path, report = quantized(network, tmp_path)
    assert [node["op"] for node in report.to_dict()["floats"]] == ["LSTM"]
    feeds = network.feed(0, 2)
    assert_same(
        ridgeline.Inferencer(path).run(feeds)["y"], load(network.model).run(feeds)["y"], snr=25
    )


def test_an_addend_that_depends_on_the_shape_of_what_it_is_added_to(tmp_path):
    nodes = "h = MatMul(x, w)  s = Shape(h)  b = Expand(c, s)  z = Sin(b)  y = Add(h, z)"
    assert quantized(of_arrays(nodes, (8,), weights(0, w=(8, 8), c=(8,))), tmp_path)[1].snr > 30


def test_a_large_bias_is_not_a_mask(tmp_path):
    nodes = "s = MatMul(x, w)  b = Add(s, bias)  c = Where(future, lowest, b)  y = Softmax(c)"
    future = np.triu(np.ones((64, 64), bool), 1)
    constants = weights(0, w=(8, 64)) | {"future": future, "lowest": np.float32(-np.inf)}
    inputs = {"x": np.zeros((64, 8), np.float32), "bias": np.zeros((1, 64), np.float32)}

    def feed(seed, slope):
        return {"x": random(64, 8, seed=seed), "bias": np.arange(-63, 1, dtype="f")[None] * slope}

    network = small_networks.Network(build(nodes, inputs, constants=constants), feed)
    path, report = quantized(network, tmp_path, bits=16)
    assert report.snr > 40
    assert not ridgeline.Inferencer(path).run(feed(0, 100))["y"][future].any()


def test_arithmetic_on_indices_stays_exact(tmp_path):
    constants = weights(0, table=(64, 8)) | {"one": np.float32(1)}
    feeds = {"x": np.arange(60, dtype=np.float32)}
    model = build(
        "a = Add(x, one)  i = Cast<to=7>(a)  y = Gather(table, i)", feeds, constants=constants
    )
    assert quantized(small_networks.Network(model, lambda *_: feeds), tmp_path)[1].snr > 40


@pytest.mark.parametrize(
    "rest",
    [
        "a = Relu(h)  b = Relu(h)  t = Transpose(b)  u = Transpose(a)  y = Concat<axis=0>(t, u)",
        "i = Dropout(h)  s = Shape(i)  r = Relu(i)  y = Reshape(r, s)",
        "r = Relu(h)  n = Size(h)  s = Unsqueeze(n, first)  y = Reshape(r, s)",
    ],
)
def test_no_float_layer_stays_under_another_name(rest, tmp_path):
    constants = weights(0, w=(8, 8)) | {"first": [0]}
    path, _ = quantized(of_arrays(f"h = MatMul(x, w)  {rest}", (8,), constants), tmp_path)
    nodes = read_bundle(path.read_bytes())[0].graph.node
    assert not {"MatMul", "Relu"} & {node.op_type for node in nodes if not node.domain}


def test_inputs_are_never_replaced(tmp_path):
    network, model, key = residual_cnn(), tmp_path / "model.onnx", tmp_path / "key"
    onnx.save(network.model, model, save_as_external_data=True, location="data")
    ridgeline.keygen(key)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in before:
        with pytest.raises(ridgeline.InvalidError, match=r"is a key|the model itself"):
            ridgeline.pack(model, output)
        with pytest.raises(ridgeline.InvalidError, match=r"is a key|the model itself"):
            ridgeline.quantize(model, network.samples(1), output=output)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("bits", "opset"), [(8, 11), (16, 11), (8, 21), (16, 21)])
def test_qdq_files_survive_onnx_runtimes_optimiser(bits, opset, tmp_path):
    constants = weights(0, w=(4, 1, 3), v=(6, 5), c=(5,)) | {"b": np.float32([2, 0, 2, 0])}
    constants["w"] /= 10
    nodes = "h = Conv<group=4>(x, w, b)  m = MatMul(h, v)  y = Add(m, c)"
    network, path = of_arrays(nodes, (4, 8), constants, opset), tmp_path / "model.ONNX"
    ridgeline.quantize(network.model.SerializeToString(), network.samples(), bits, path)
    feeds = network.feed(0, 3)
    (actual,) = onnxruntime.InferenceSession(path).run(None, feeds)
    assert_same(actual, load(network.model).run(feeds)["y"], snr=5 if bits == 8 else 60)


def with_a_loud_channel():
    constants = weights(0, w1=(32, 32), w2=(32, 32), w3=(32, 32))
    constants["w1"][:, 0] *= 300
    constants["w2"][0] /= 300
    return of_arrays("a = MatMul(x, w1)  b = MatMul(a, w2)  y = MatMul(b, w3)", (50, 32), constants)


def test_equalisation_helps(tmp_path):
    with_it, without = (
        quantized(with_a_loud_channel(), tmp_path, equalize=e)[1].snr for e in (True, False)
    )
    assert with_it > without + 10


def test_bias_correction_helps(tmp_path):
    network = of_arrays("y = MatMul(x, w)", (64,), weights(0, w=(64, 64)))
    network.feed = lambda seed, batch, feed=network.feed: {"x": feed(seed, batch)["x"] + 5}
    with_it, without = (
        quantized(network, tmp_path, weight_bits=4, bias_correction=b)[1].snr for b in (True, False)
    )
    assert with_it > without + 10


def test_ranges(tmp_path):
    network = of_arrays("a = MatMul(x, w)  y = MatMul(a, w)", (9000, 8), weights(0, w=(8, 8)))
    widest, least_error, percentile = (
        layers_of(quantized(network, tmp_path, **options)[1])["a"]
        for options in ({}, {"range": "least-error"}, {"percentile": 99})
    )
    assert widest["saturated"] == 0 < least_error["saturated"]
    assert least_error["snr_accumulated"] > widest["snr_accumulated"]
    assert percentile["saturated"] / percentile["values"] == pytest.approx(0.01, rel=0.3)


def test_mixed_bits_widen_only_what_is_needed(tmp_path):
    def wide_layers(target):
        options = {"bits": "mixed", "target_snr": target, "equalize": False}
        report = quantized(with_a_loud_channel(), tmp_path, **options)[1]
        assert report.snr >= target
        return [name for name, layer in layers_of(report).items() if layer["weight_bits"] == 16]

    assert [wide_layers(target) for target in (-5, 25, 37)] == [[], ["b"], ["a", "b", "y"]]
    with pytest.raises(ridgeline.InvalidError, match="out of reach"):
        wide_layers(120)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", [*INTEGER_NETWORKS, "lstm"])
def test_qdq_files_load_in_onnx_runtime(name, bits, tmp_path):
    network, path = getattr(small_networks, name)(), tmp_path / "model.onnx"
    ridgeline.quantize(network.model.SerializeToString(), network.samples(), bits, path)
    model, feeds = onnx.load(path), network.feed(0, 3)
    assert "ridgeline" not in {node.domain for node in model.graph.node}
    expected, snr = run_onnx_runtime(network.model, feeds)["y"], 20 if bits == 8 else 50
    assert_same(run_onnx_runtime(model, feeds)["y"], expected, snr=snr)
    optimised = onnxruntime.InferenceSession(path).run(None, feeds)[0]
    assert_same(optimised, expected, snr=5 if bits == 8 else snr)  # Without VNNI, it saturates.
    check(model, feeds, snr=snr + 10)


def test_memory_does_not_grow_with_the_samples(tmp_path):
    model = command.save(residual_cnn().model, tmp_path)
    program = f"""
import numpy, ridgeline, sys
feeds = ({{"x": numpy.full((1, 3, 45, 52), i, "f")}} for i in range(int(sys.argv[1])))
ridgeline.quantize({str(model)!r}, feeds, output={str(tmp_path / "out.ridge")!r})
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])"""
    few, many = (
        int(subprocess.check_output([sys.executable, "-c", program, n])) for n in ("20", "3000")
    )
    assert many < few + 8000  # In KiB. The inputs alone are 82,000.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bits": 4}, "use one of 8, 16, mixed"),
        ({"bits": "mixed"}, "go together"),
        ({"weight_bits": 3}, "4, 8 or 16 bits"),
        ({"percentile": 101}, "at most 100"),
        ({"layers": {"nothing*": 16}}, "no layer matches"),
        ({"layers": {"*": "float"}}, "every layer"),
        ({"samples": []}, "at least one sample"),
        ({"samples": [{"x": np.zeros((0, 3, 45, 52), np.float32)}]}, "not empty"),
        ({"samples": [{"x": np.full((1, 3, 45, 52), np.nan, np.float32)}]}, "'x' has a NaN"),
        ({"samples": [{"z": np.zeros(3)}]}, "'z'"),
        (
            {"model": build("y = Not(x)", {"x": np.array([True])}).SerializeToString()},
            "no float32 layer",
        ),
    ],
)
def test_errors_leave_the_old_file(options, message, tmp_path):
    network, path = residual_cnn(), tmp_path / "model.ridge"
    path.write_text("old")
    given = {"model": network.model.SerializeToString(), "samples": network.samples(2)} | options
    with pytest.raises(ridgeline.InvalidError, match=message):
        ridgeline.quantize(output=path, **given)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_quantised_model_is_refused(tmp_path):
    path, _ = quantized(residual_cnn(), tmp_path)
    with pytest.raises(ridgeline.InvalidError, match="quantised already"):
        ridgeline.quantize(path, [], output=tmp_path / "again.ridge")


def test_progress(tmp_path, capsys):
    quantized(residual_cnn(), tmp_path, progress=True)
    assert "11/12" in capsys.readouterr().err
    quantized(residual_cnn(), tmp_path)
    assert not capsys.readouterr().err


def sample_folder(network, folder, save):
    data = folder / "data"
    data.mkdir()
    for index, feeds in enumerate(network.samples()):
        save(data / f"{index:02}", feeds)
    return data


SAVERS = {
    "npz": lambda path, feeds: np.savez(path, **feeds),
    "compressed": lambda path, feeds: np.savez_compressed(path, **feeds),
    "npy": lambda path, feeds: np.save(path, feeds["x"]),
    "txt": lambda path, feeds: np.savetxt(path.with_suffix(".txt"), feeds["x"].ravel(), "%.9g"),
}


@pytest.mark.parametrize(("name", "saver"), [("bert", "npz"), *(("mobile_cnn", s) for s in SAVERS)])
def test_the_command_writes_what_python_does(name, saver, tmp_path):
    network, output = INTEGER_NETWORKS[name](), tmp_path / "command.ridge"
    data, model = (
        sample_folder(network, tmp_path, SAVERS[saver]),
        command.save(network.model, tmp_path),
    )
    printed = command.report("quantize", model, "--data", data, "--bits", "16", "-o", output)
    path, report = quantized(network, tmp_path, bits=16)
    assert output.read_bytes() == path.read_bytes()
    assert printed["layers"] == report.to_dict()["layers"]


def test_the_report_and_the_test_vectors(tmp_path):
    network, name = residual_cnn(), "<b>r&1</b>"
    for names in (part for node in network.model.graph.node for part in (node.input, node.output)):
        names[:] = [name if old == "r1" else old for old in names]
    data, model = (
        sample_folder(network, tmp_path, SAVERS["npy"]),
        command.save(network.model, tmp_path),
    )
    output, page = tmp_path / "out.ridge", tmp_path / "report.html"
    text = command.succeed("quantize", model, "--data", data, "-o", output, "--html", page).stdout
    assert all(word in text for word in ("Radix", "Alone", "Accumulated", "Saturated", name))
    assert "<b>" not in page.read_text()
    assert "r&#38;1" in page.read_text()

    arguments = (
        "--all-layers",
        "--integers",
        "-i",
        f"x={data / '00.npy'}",
        "-o",
        tmp_path / "vectors",
    )
    written = command.report("run", output, *arguments)["outputs"]
    expected = run_bundle(output.read_bytes(), network.samples()[0])
    assert {"x:int", "r2:wide", "r2:int", f"{name}:int"} <= {entry["name"] for entry in written}
    for entry in written:
        np.testing.assert_array_equal(np.load(entry["file"]), expected[entry["name"]], strict=True)
    assert json.loads(command.succeed("inspect", output, "--json").stdout)["bundle"]["format"] == 1


def test_command_errors(tmp_path):
    network, output = residual_cnn(), tmp_path / "out.ridge"
    data, model = (
        sample_folder(network, tmp_path, SAVERS["npz"]),
        command.save(network.model, tmp_path),
    )
    start = "quantize", model, "--data", data, "-o"
    assert "use one of" in command.fail(*start, output, "--bits", "7", status=2)
    assert "go together" in command.fail(*start, output, "--target-snr", "30", status=2)
    assert "no folder" in command.fail(*start, tmp_path / "missing" / "out.ridge")
    assert "needs a bundle" in command.fail(
        "run", model, "--all-layers", "--integers", "-i", f"x={data / '00.npz'}"
    )
    (data / "05.npz").write_bytes((data / "05.npz").read_bytes()[:-30])
    assert "05.npz" in command.fail(*start, output)
    np.savez(data / "05.npz", x=np.zeros((1, 2), np.float32))
    assert "05.npz" in command.fail(*start, output)
    assert not output.exists()
