"""Packing, encrypting and opening .ridge bundles."""

import os
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest

import command
import ridgeline
import ridgeline.ort
from graphs import build, load, random
from integer_model import read_bundle
from small_networks import quantized, residual_cnn

STORED = Path(__file__).parent / "bundles"
NETWORK = residual_cnn()
MODEL, FEEDS = NETWORK.model.SerializeToString(), NETWORK.feed(0, 2)


@pytest.fixture
def key_file(tmp_path):
    ridgeline.keygen(tmp_path / "key")
    return tmp_path / "key"


def packed(folder, model=MODEL, **options):
    ridgeline.pack(model, folder / "packed.ridge", **options)
    return folder / "packed.ridge"


def assert_is_the_model(net):
    np.testing.assert_array_equal(net.run(FEEDS)["y"], load(NETWORK.model).run(FEEDS)["y"])


@pytest.mark.parametrize("path", sorted(STORED.glob("*.ridge")), ids=lambda path: path.name)
def test_stored_bundles_give_the_same_results(path):
    """Never write these files again: users have bundles like them."""
    net = ridgeline.Inferencer(path, key=(STORED / "test.key").read_bytes())
    with np.load(path.with_suffix(".npz")) as arrays:
        result = net.run({entry.name: arrays[entry.name] for entry in net.inputs})["y"]
        np.testing.assert_array_equal(result, arrays["y"], strict=True)
    assert net.fixed_point["y"]["integers"] == "y:int"


def test_the_stored_bundles_have_every_operator():
    plain = (path for path in STORED.glob("*.ridge") if "encrypted" not in path.name)
    nodes = [node for path in plain for node in read_bundle(path.read_bytes())[0].graph.node]
    ours = {entry.type for entry in ridgeline.operators() if entry.domain == "ridgeline"}
    assert {node.op_type for node in nodes if node.domain == "ridgeline"} == ours


def test_a_plain_bundle_holds_the_same_model(tmp_path):
    path = packed(tmp_path)
    assert read_bundle(path.read_bytes()) == (NETWORK.model, {})
    assert_is_the_model(ridgeline.Inferencer(path))
    assert_is_the_model(ridgeline.Inferencer(path.read_bytes()))
    assert ridgeline.ort.InferenceSession(path).run(None, FEEDS)[0].shape == (2, 10)


def test_external_weights_and_subgraphs_move_into_the_bundle(tmp_path):
    constant = onnx.helper.make_node(
        "Constant", [], ["c"], value=onnx.numpy_helper.from_array(random(500))
    )
    branch = onnx.helper.make_graph([constant], "branch", [], [onnx.ValueInfoProto(name="c")])
    nodes = [onnx.helper.make_node("If", ["x"], ["h"], then_branch=branch, else_branch=branch)]
    nodes.append(onnx.helper.make_node("Add", ["h", "w"], ["y"]))
    feeds, source = {"x": np.array(True)}, tmp_path / "model.onnx"
    model = build(nodes, feeds, constants={"w": random(500, seed=1)})
    onnx.save(model, source, save_as_external_data=True, location="data", convert_attribute=True)
    path = packed(tmp_path, source)
    (tmp_path / "data").unlink()
    np.testing.assert_array_equal(
        ridgeline.Inferencer(path).run(feeds)["y"], random(500) + random(500, seed=1)
    )


def test_an_encrypted_bundle_shows_nothing(tmp_path, key_file, monkeypatch):
    key = key_file.read_bytes()
    path = packed(tmp_path, key=key)
    data = path.read_bytes()
    assert b"BatchNormalization" not in data
    assert NETWORK.model.graph.initializer[0].raw_data[:16] not in data
    assert data != packed(tmp_path, key=key).read_bytes()
    assert_is_the_model(ridgeline.Inferencer(data, key=key))
    assert_is_the_model(
        ridgeline.Inferencer(path, key=b"\xef\xbb\xbf" + key.replace(b"\n", b"\r\n"))
    )
    with pytest.raises(ridgeline.InvalidError, match="is encrypted; give its key"):
        ridgeline.Inferencer(path)
    monkeypatch.setenv("RIDGELINE_KEY_FILE", str(key_file))
    assert_is_the_model(ridgeline.Inferencer(path))


def test_a_quantised_bundle_can_be_encrypted(tmp_path, key_file):
    key, (plain, _) = key_file.read_bytes(), quantized(NETWORK, tmp_path)
    expected, table = (net := ridgeline.Inferencer(plain)).run(FEEDS)["y"], net.fixed_point
    for path in (packed(tmp_path, plain, key=key), quantized(NETWORK, tmp_path, key=key)[0]):
        assert b"Rescale" not in path.read_bytes()
        net = ridgeline.Inferencer(path, key=key)
        np.testing.assert_array_equal(net.run(FEEDS)["y"], expected)
        assert net.fixed_point == table
    with pytest.raises(ridgeline.InvalidError, match="cannot be encrypted"):
        quantized(NETWORK, tmp_path, key=key, format="onnx")


def test_wrong_keys(tmp_path, key_file):
    path = packed(tmp_path, key=key_file.read_bytes())
    ridgeline.keygen(tmp_path / "other")
    with pytest.raises(ridgeline.InvalidError, match="the key is wrong"):
        ridgeline.Inferencer(path, key=(tmp_path / "other").read_bytes())
    for key in (b"", b"secret", key_file.read_bytes()[:-3], key_file.read_bytes() + b"00"):
        with pytest.raises(ridgeline.InvalidError, match="keygen"):
            ridgeline.Inferencer(path, key=key)


@pytest.mark.parametrize("encrypted", [False, True])
def test_any_damage_is_named(encrypted, tmp_path, key_file):
    key = key_file.read_bytes() if encrypted else None
    data = packed(tmp_path, key=key).read_bytes()
    for place in (*range(5, 140), *range(140, len(data), 997), len(data) - 1):
        changed = data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
        with pytest.raises(ridgeline.Error, match="damaged"):
            ridgeline.Inferencer(changed, key=key)
        with pytest.raises(ridgeline.InvalidError, match="cut short"):
            ridgeline.Inferencer(data[:place], key=key)
    with pytest.raises(ridgeline.UnsupportedError, match="format 2 from a newer Ridgeline"):
        ridgeline.Inferencer(data[:8] + struct.pack("<I", 2) + data[12:], key=key)


def test_the_commands(tmp_path):
    key, bundle, model = (
        tmp_path / "key",
        tmp_path / "out.ridge",
        command.save(NETWORK.model, tmp_path),
    )
    command.succeed("keygen", "-o", key)
    secret = key.read_text()
    assert key.stat().st_mode & 0o777 == 0o600
    assert "exists" in command.fail("keygen", "-o", key)
    assert key.read_text() == secret

    np.save(tmp_path / "x.npy", FEEDS["x"])
    run = "run", bundle, "-e", "-i", f"x={tmp_path / 'x.npy'}"
    command.succeed("pack", model, "-o", bundle)
    assert "not an encrypted bundle" in command.fail(*run)
    command.succeed("pack", model, "-o", bundle, "--key-file", key)
    assert "--key-file" in command.fail(*run)
    assert secret.strip()[-20:] not in command.fail(*run, "--key-file", secret.strip())
    command.succeed(*run, "--key-file", key, "-o", tmp_path / "results")
    np.testing.assert_array_equal(
        np.load(tmp_path / "results" / "y.npy"), load(NETWORK.model).run(FEEDS)["y"]
    )
    assert command.start(*run, env=os.environ | {"RIDGELINE_KEY_FILE": str(key)}).returncode == 0
    assert command.report("inspect", bundle, "--key-file", key)["bundle"]["encrypted"]
