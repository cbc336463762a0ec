"""`ridgeline serve`, with NVIDIA's and Prometheus's own clients."""

import urllib.request

import numpy as np
import onnx
import pytest
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from bench.accuracy import MINIMUM_SNR, snr
from bench.cache import model_path
from bench.engines import OnnxRuntime
from bench.queues.serving import CASE, serving

MINILM = CASE["minilm-1x16"]


def connect(url):
    return triton.InferenceServerClient(url.split("/")[2], concurrency=8)


def as_inputs(feeds, binary):
    return [
        triton.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x, binary)
        for name, x in feeds.items()
    ]


@pytest.fixture(scope="module")
def url():
    with serving(model_path(MINILM.model), None) as (address, _):
        yield address


def test_health_metadata_and_errors(url):
    client = connect(url)
    assert (client.is_server_live(), client.is_server_ready()) == (True, True)
    assert (client.is_model_ready("model"), client.is_model_ready("other")) == (True, False)
    assert client.get_server_metadata()["name"] == "ridgeline"
    assert client.get_model_metadata("model", "1")["outputs"][0]["shape"] == [-1, -1, 384]
    feeds = MINILM.inputs()
    with pytest.raises(InferenceServerException, match="out of range"):
        client.infer("model", as_inputs(feeds | {"input_ids": feeds["input_ids"] + 10**6}, True))


@pytest.mark.parametrize("binary", [True, False])
def test_concurrent_requests_are_right_and_counted(binary, url):
    client, peer = connect(url), OnnxRuntime(model_path(MINILM.model), 1)
    outputs = [triton.InferRequestedOutput("last_hidden_state", binary)]
    feeds = [MINILM.inputs(seed) for seed in range(32)]
    calls = [
        client.async_infer("model", as_inputs(feed, binary), outputs=outputs) for feed in feeds
    ]
    for feed, call in zip(feeds, calls, strict=True):
        assert snr(peer.run(feed), call.get_result().as_numpy("last_hidden_state")) >= MINIMUM_SNR
    with urllib.request.urlopen(url.partition("/v2")[0] + "/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    counts = {sample.name: sample.value for family in families for sample in family.samples}
    assert 0 < counts["ridgeline_runs_total"] <= counts["ridgeline_request_seconds_count"]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f8"])
def test_every_type_comes_back_as_it_went(dtype, tmp_path):
    limits = {"b": [False, True], "f": [0.1, -6e4]}.get(np.dtype(dtype).kind)
    x = np.array(limits or [np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    sides = ([onnx.helper.make_tensor_value_info(name, element, [2])] for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", "x", "y")], "echo", *sides)
    onnx.save(onnx.helper.make_model(graph), tmp_path / "echo.onnx")
    with serving(tmp_path / "echo.onnx", None) as (address, _):
        for binary in (True, False):
            outputs = [triton.InferRequestedOutput("y", binary)]
            result = connect(address).infer("model", as_inputs({"x": x}, binary), outputs=outputs)
            np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)
