"""`ridgeline export-hls`: the simulated designs against `cpu`, bit for bit."""

import re

import numpy as np
import onnx
import pytest

import command
import ridgeline
import small_networks
import test_quantized_models as peer_quantizer
from fpga import Design, make
from graphs import assert_same, build, random
from small_networks import of_arrays, quantized, residual_cnn, weights
from test_quantizer import FASHION_MODEL, fashion

f32 = np.float32


def assert_matches_cpu(design, model, feeds):
    outputs = ridgeline.Inferencer(model).run(feeds).values()
    expected = np.concatenate([y.ravel() for y in outputs])
    assert len(np.unique(expected)) > min(expected.size // 4, 15)
    np.testing.assert_array_equal(design.run(feeds).astype(expected.dtype), expected)


@pytest.mark.parametrize("bits", [8, 16])
def test_fashion_mnist(bits, tmp_path):
    train, test = (
        fashion(f"{split}-images-idx3-ubyte.gz", 16).reshape(-1, 1000, 1, 28, 28)[0] / f32(255)
        for split in ("train", "t10k")
    )
    path = tmp_path / "model.ridge"
    ridgeline.quantize(FASHION_MODEL, [{"image": train[:200]}], bits, path)
    design = Design(path, tmp_path)
    make(design.folder, "sim", flags="-O2")
    assert_matches_cpu(design, path, {"image": test})


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("residual_cnn", {"conv", "pool", "fork", "reduce", "dense"}),
        ("mobile_cnn", {"depthwise", "concat", "softmax"}),
    ],
)
def test_networks(name, kinds, bits, tmp_path):
    network = getattr(small_networks, name)()
    path, _ = quantized(network, tmp_path, bits=bits)
    design = Design(path, tmp_path, "--part", "zcu104" if bits == 8 else "u250")
    assert kinds <= design.kinds()
    assert_matches_cpu(design, path, network.feed(0, 5))


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("residual_cnn", "qdq s8"),
        ("residual_cnn", "qdq s16"),
        ("mobile_cnn", "qdq u8 s8 by channel"),
        ("mobile_cnn", "operators u8 u8"),
    ],
)
def test_files_of_onnx_runtimes_quantiser(name, mode, tmp_path):
    network = getattr(small_networks, name)()
    peer_quantizer.quantized(network, mode, tmp_path)
    path = tmp_path / "quantized.onnx"
    assert_matches_cpu(Design(path, tmp_path), path, network.feed(0, 3))


def test_weights_beyond_block_ram_are_loaded_into_ultra_ram(tmp_path):
    network = of_arrays("h = MatMul(x, w)  y = Relu(h)", (1000,), weights(0, w=(1000, 1100)))
    path, _ = quantized(network, tmp_path, bits=8)
    design = Design(path, tmp_path, "--part", "zcu104")
    assert design.report["estimated_resources"]["ultra_rams"] > 0
    assert_matches_cpu(design, path, network.feed(0, 2))
    message = command.fail(
        "export-hls",
        quantized(network, tmp_path, bits=16)[0],
        "-o",
        tmp_path / "new",
        "--part",
        "zcu104",
        "--dim",
        "batch=1",
    )
    assert re.search("does not fit 'zcu104'.* block RAMs.*MatMul", message)
    assert not (tmp_path / "new").exists()


def test_a_long_wait_takes_several_fifos(tmp_path):
    nodes = "h = Conv(x, w)  mean = GlobalAveragePool(h)  gate = Sigmoid(mean)  y = Mul(h, gate)"
    network = of_arrays(nodes, (1, 270, 270), weights(0, w=(2, 1, 3, 3)))
    path, _ = quantized(network, tmp_path, bits=8)
    design = Design(path, tmp_path)
    assert "relay" in design.kinds()
    assert_matches_cpu(design, path, network.feed(0, 2))


def test_no_bank_of_memory_has_more_than_fifteen_kernels(tmp_path):
    feeds = {f"x{i}": random(4) for i in range(16)}
    model = build(f"y = Concat<axis=0>({', '.join(feeds)})", feeds)
    link = (Design(command.save(model, tmp_path), tmp_path).folder / "link.cfg").read_text()
    assert (link.count("DDR[0]"), link.count("DDR[1]")) == (15, 2)


def test_movement_activations_and_several_inputs_and_outputs(tmp_path):
    nodes = """
        p = Pad(x, pads)  c = Conv(p, w)  t = Tanh(c)  big = Resize<mode="nearest">(t, , twice)
        part = Slice(big, starts, ends)  y = Mul(part, other)
        rows = Transpose<perm=[0, 3, 1, 2]>(t)  z = MatMul(rows, v)"""
    constants = weights(0, w=(5, 3, 3, 3), v=(6, 4)) | {"twice": f32([1, 1, 2, 2])}
    constants |= {"pads": [0, 0, 2, 0, 0, 0, 0, 1], "starts": [0, 1, 3], "ends": [1, 4, 10]}
    feeds = {"x": random(1, 3, 6, 8), "other": random(1, 3, 7, 14)}
    path = tmp_path / "model.ridge"
    model = build(nodes, feeds, ["y", "z"], constants=constants)
    ridgeline.quantize(model.SerializeToString(), [feeds], 8, path)
    design = Design(path, tmp_path)
    assert "reorder" in design.kinds()
    assert_matches_cpu(design, path, feeds)


def test_float_elementwise_work_and_reductions(tmp_path):
    nodes = """
        n = LayerNormalization(x, gain)  g = Gelu(n)  p = Softmax(g)  y = ReduceMax(p, axes)"""
    feeds = {"x": random(1, 7, 19)}
    path = command.save(build(nodes, feeds, constants={"gain": random(19), "axes": [1]}), tmp_path)
    expected = ridgeline.Inferencer(path).run(feeds)["y"]
    assert_same(f32(Design(path, tmp_path).run(feeds)), expected.ravel())


@pytest.fixture(scope="module")
def residual(tmp_path_factory):
    """The float network, its bundle and its design."""
    folder, network = tmp_path_factory.mktemp("residual"), residual_cnn()
    path, _ = quantized(network, folder, bits=8)
    return network, path, Design(path, folder)


def test_a_shallow_fifo_on_a_skip_connection_is_caught(residual, tmp_path):
    network, path, _ = residual
    design = Design(path, tmp_path)
    forks = [fifo for fifo in design.report["fifos"] if fifo["from"].startswith("fork")]
    skip = max(forks, key=lambda fifo: fifo["depth"])
    link, ends = design.folder / "link.cfg", f"{skip['from']}:{skip['to']}"
    text = link.read_text()
    link.write_text(text.replace(f"{ends}:{skip['depth']}", f"{ends}:{skip['depth'] // 4}"))
    process = design.run_text("0\n" * network.feed(0, 1)["x"].size)
    assert process.returncode == 1
    assert process.stderr.startswith("deadlock:")
    assert f"{ends} is full" in process.stderr
    assert not (design.folder / "output.txt").exists()


def test_the_link_file_and_the_budget(residual):
    design = residual[2]
    lines = (design.folder / "link.cfg").read_text().split()
    assert sum(line.startswith("nk=") for line in lines) == len(design.report["kernels"])
    assert sum(line.startswith("stream_connect=") for line in lines) == len(design.report["fifos"])
    assert [line[-6:] for line in lines if line.startswith("sp=")] == ["DDR[0]"] * 2
    assert 8 < max(fifo["word_bits"] for fifo in design.report["fifos"]) <= 512
    for name, most in design.report["budget"].items():
        assert design.report["estimated_resources"][name] <= most
    for target in ("sw_emu", "hw_emu", "hw"):
        commands = make(design.folder, "--dry-run", target)
        assert commands.count(f"v++ --compile --target {target} ") == len(design.report["kernels"])
        assert f"v++ --link --target {target} " in commands


def test_the_plugin_runs_its_own_model_alone(residual, tmp_path):
    network, path, design = residual
    device, feeds = design.plugin(), network.feed(0, 3)
    expected = ridgeline.Inferencer(path).run(feeds)["y"]
    net = ridgeline.Inferencer(path, device=device, strict=True)
    assert {step.device for step in net.placement()} == {"hls"}
    np.testing.assert_array_equal(net.run(feeds)["y"], expected)
    for other in (quantized(network, tmp_path, bits=16)[0], network.model.SerializeToString()):
        with pytest.raises(ridgeline.Error, match="made from another model"):
            ridgeline.Inferencer(other, device=device)


@pytest.fixture(scope="module")
def doubling(tmp_path_factory):
    """A design whose tensors' names are hostile to C++."""
    folder, name = tmp_path_factory.mktemp("doubling"), 'a"*/\\\n#error ??/ é/../{}'
    node = onnx.helper.make_node("Add", [name, name], [name + "y"], name)
    model = build([node], {name: random(3)}, [name + "y"])
    return Design(command.save(model, folder), folder)


@pytest.mark.parametrize(
    "text", ["1\n2.5\n-3e0\n", "\ufeff1\r\n\r\n2.5\r\n-3", "1, 2.5, -3\n", "1 2.5\t-3"]
)
def test_input_files_as_people_save_them(doubling, text):
    assert doubling.run_text(text).returncode == 0
    assert (doubling.folder / "output.txt").read_text() == "2\n5\n-6\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n2\n", "has 2 numbers, but each sample takes 3"),
        ("1\n2,5\n3\n", "line 2: its comma may be a decimal one"),
        ("x\n1\n2\n3\n", "line 1: that is not a number"),
    ],
)
def test_bad_input_files(doubling, text, message):
    process = doubling.run_text(text)
    assert process.returncode == 1
    assert message in process.stderr


def test_refusals_name_the_layer_and_the_reason(residual, tmp_path):
    def refusal(model, *options, folder=tmp_path / "new"):
        return command.fail("export-hls", model, "-o", folder, "--dim", "batch=1", *options)

    assert re.search("Conv node '/0/0.0/Conv'.*quantise the model", refusal(FASHION_MODEL))
    path, _ = quantized(small_networks.upsampling_cnn(), tmp_path, bits=8)
    assert re.search("node .*: no kernel does", refusal(path))
    assert "'u200', 'u250', 'zcu102'" in refusal(residual[1], "--part", "u55")
    assert "neither empty nor an earlier export" in refusal(residual[1], folder=tmp_path)
    assert not (tmp_path / "new").exists()


def assert_multiplies_integers(design):
    sources = "".join(file.read_text() for file in design.folder.glob("kernels/map*.cpp"))
    assert set(re.findall(r"(\w+) step\d\[\d\], a\[", sources)) in ({"int32_t"}, {"int64_t"})


@pytest.mark.parametrize(("kind", "parts", "bits"), [("Complex", 2, 16), ("Quaternion", 4, 8)])
def test_fixed_point_complex_numbers_and_quaternions(kind, parts, bits, tmp_path):
    nodes = f"""
        mixed = ridgeline.{kind}Mul(x, oscillator)  square = ridgeline.{kind}Mul(mixed, x)
        y = ridgeline.{kind}Add(square, mixed)"""
    feeds, path = {"x": random(1, 50, parts)}, tmp_path / "model.ridge"
    model = build(nodes, feeds, constants={"oscillator": random(50, parts)}).SerializeToString()
    assert ridgeline.quantize(model, [feeds], bits, path).snr > 3 * bits
    design = Design(path, tmp_path)
    assert_multiplies_integers(design)
    assert_matches_cpu(design, path, feeds)


def test_a_complex_product_in_a_qdq_file(tmp_path):
    nodes = """
        a = DequantizeLinear(x, step, zero)  b = DequantizeLinear(w, step)
        c = ridgeline.ComplexMul(a, b)  y = QuantizeLinear(c, coarse, zero)"""
    feeds, w = {"x": random(1, 50, 2, dtype=np.uint8)}, random(50, 2, dtype=np.int8)
    constants = {"w": w, "step": f32(0.5), "coarse": f32(32), "zero": np.uint8(70)}
    path = command.save(build(nodes, feeds, constants=constants), tmp_path)
    design = Design(path, tmp_path)
    assert_multiplies_integers(design)
    product = ((feeds["x"] - 70.0) @ [1, 1j] * (w @ [1, 1j])).view(float).ravel()
    np.testing.assert_array_equal(design.run(feeds), np.clip(np.rint(product / 128) + 70, 0, 255))
    assert_matches_cpu(design, path, feeds)
