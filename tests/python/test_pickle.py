import pickle

import onnx
import pytest

import ridgeline
from command import save
from graphs import assert_same, build, random

FEEDS = {"x": random(2, 64)}
W = random(64, 64)
MODEL = build("y = MatMul(x, w)", FEEDS, constants={"w": W})


def save_with_external_weights(folder):
    model = onnx.ModelProto.FromString(MODEL.SerializeToString())
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
    return folder / "model.onnx"


@pytest.mark.parametrize("external", [False, True])
def test_it_needs_none_of_its_files(external, tmp_path):
    path = save_with_external_weights(tmp_path) if external else save(MODEL, tmp_path)
    pickled = pickle.dumps(ridgeline.Inferencer(path, "reference", precision="i16", threads=3))
    for file in tmp_path.iterdir():
        file.unlink()
    net = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert (net.precision, net.threads, net.placement()[0].device) == ("i16", 3, "reference")
    assert_same(net.run(FEEDS)["y"], FEEDS["x"] @ W)


def test_default_threads_are_those_of_the_other_machine(monkeypatch):
    pickled = pickle.dumps(ridgeline.Inferencer(MODEL.SerializeToString()))
    monkeypatch.setenv("RIDGELINE_THREADS", "7")
    assert pickle.loads(pickled).threads == 7


def test_replaced_weights_are_not_passed_off_as_its_own(tmp_path):
    net = ridgeline.Inferencer(save_with_external_weights(tmp_path))
    (tmp_path / "other").write_bytes(bytes(W.nbytes))
    (tmp_path / "other").replace(tmp_path / "weights")
    with pytest.raises(ridgeline.InvalidError, match="replaced"):
        pickle.dumps(net)


def test_an_encrypted_model_stays_encrypted(tmp_path, monkeypatch):
    ridgeline.keygen(tmp_path / "key")
    key = (tmp_path / "key").read_bytes()
    ridgeline.pack(MODEL.SerializeToString(), tmp_path / "model.ridge", key=key)
    pickled = pickle.dumps(ridgeline.Inferencer(tmp_path / "model.ridge", key=key))
    assert key.strip() not in pickled
    assert W.tobytes()[:32] not in pickled
    with pytest.raises(ridgeline.InvalidError, match="key"):
        pickle.loads(pickled)
    monkeypatch.setenv("RIDGELINE_KEY_FILE", str(tmp_path / "key"))
    assert_same(pickle.loads(pickled).run(FEEDS)["y"], FEEDS["x"] @ W)
