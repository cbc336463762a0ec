"""`ridgeline serve`, from plain sockets. tests/full/test_triton_client.py has a real client."""

import http.client
import json
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from command import PROGRAM, fail
from graphs import assert_same, build, random

W = random(4, 2)
ODD = 'a "b"\n\\é'
INFER = "/v2/models/product/infer"
SPIN = 'y = Loop(n, "", x) <body = g (int64 i, bool c, float[1] a) => (c, b) { b = Sin(a) }>'
MODELS = {
    "product": build(
        "y = MatMul(x, w)  z = ArgMax<axis=1>(x)",
        {"x": (np.float32, ["n", 4])},
        "yz",
        constants={"w": W},
    ),
    "spin": build(SPIN, {"n": np.array(1)}, constants={"x": np.float32([1])}),
}


class Server:
    def __init__(self, folder, *options):
        for name, model in MODELS.items():
            (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
        command = [
            PROGRAM,
            "serve",
            *(f"{name}.onnx" for name in MODELS),
            "--port=0",
            *map(str, options),
        ]
        self.process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        self.port = int(self.process.stdout.readline().rpartition(":")[2])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def ask(self, path, body=None, **headers):
        """(status, body), with the body parsed if it is JSON."""
        connection = self.connect()
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            "GET" if body is None else "POST",
            path,
            body,
            {k.replace("_", "-"): v for k, v in headers.items()},
        )
        response = connection.getresponse()
        content = response.read()
        connection.close()
        return response.status, json.loads(content) if "json" in response.headers[
            "Content-Type"
        ] else content

    def spin(self, trips, **parameters):
        inputs = [{"name": "n", "shape": [], "datatype": "INT64", "data": [trips]}]
        return self.ask("/v2/models/spin/infer", {"inputs": inputs, "parameters": parameters})[0]

    def await_queued(self, count):
        while f"ridgeline_queued {count}\n".encode() not in self.ask("/metrics")[1]:
            time.sleep(0.002)


@pytest.fixture
def serve(tmp_path):
    servers = []
    yield lambda *options: servers.append(Server(tmp_path, *options)) or servers[-1]
    for server in servers:
        server.process.terminate()
        assert server.process.communicate(timeout=60)[0] == "stopped\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("serve"), "--max-body=1MiB", "--io-threads=2")
    yield server
    server.process.terminate()
    server.process.communicate(timeout=60)
    assert server.process.returncode == 0


def question(x, **changes):
    return {
        "inputs": [
            {"name": "x", "shape": x.shape, "datatype": "FP32", "data": x.tolist()} | changes
        ]
    }


def test_health_and_metadata(server):
    for path in ("/v2/health/live", "/v2/health/ready", "/v2/models/product/versions/1/ready"):
        assert server.ask(path)[0] == 200
    assert server.ask("/v2")[1]["extensions"] == ["binary_tensor_data"]
    assert server.ask("/v2/models/pro%64uct")[1]["inputs"] == [
        {"name": "x", "datatype": "FP32", "shape": [-1, 4]}
    ]
    for path in (
        "/",
        "/v2/models/other",
        "/v2/models/product/versions/2",
        "/v2/models/product/x",
        "/%",
    ):
        assert server.ask(path)[0] == 404
    assert server.ask(INFER)[0] == 405


def test_many_clients_get_their_own_answers(server):
    def client(seed):
        x = random(seed % 4, 4, seed=seed)
        status, answer = server.ask(INFER, question(x) | {"id": f"{ODD}{seed}"})
        y, z = answer["outputs"]
        assert (status, answer["id"], z["data"]) == (200, f"{ODD}{seed}", x.argmax(1).tolist())
        assert_same(np.float32(y["data"]).reshape(y["shape"]), x @ W)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(client, range(400)))


def test_binary_tensors_at_an_odd_offset(server):
    x = random(3, 4)
    inputs = [
        {"name": "x", "shape": x.shape, "datatype": "FP32", "parameters": {"binary_data_size": 48}}
    ]
    for padding in ("", " "):
        text = (
            json.dumps(
                {"inputs": inputs, "outputs": [{"name": "y", "parameters": {"binary_data": True}}]}
            )
            + padding
        )
        status, body = server.ask(
            INFER, text.encode() + x.tobytes(), Inference_Header_Content_Length=len(text)
        )
        assert (status, len(json.loads(body[:-24])["outputs"])) == (200, 1)
        assert_same(np.frombuffer(body[-24:], "f4").reshape(3, 2), x @ W)
    for length, tail in [(len(text), b""), (len(text), bytes(49)), (10**9, b""), ("x", b"")]:
        assert (
            server.ask(INFER, text.encode() + tail, Inference_Header_Content_Length=length)[0]
            == 400
        )


def test_a_result_that_is_not_finite_has_a_warning(server):
    status, answer = server.ask(INFER, question(np.full((1, 4), 1e300)))
    assert (status, answer["parameters"]) == (200, {"warning": "output 'y' is not finite"})
    assert not np.isfinite(answer["outputs"][0]["data"]).any()


X = random(1, 4)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "not valid JSON"),
        ("[" * 5000, "not valid JSON"),
        ("[]", "must be a JSON object"),
        ({}, "'inputs' is missing"),
        ({"inputs": []}, "input 'x' is missing"),
        ({"inputs": question(X)["inputs"] * 2}, "twice"),
        (question(X, name="q"), "no input 'q'"),
        (question(X, datatype="FP64"), "must be FP32"),
        (question(X, shape=[4, 1]), "must have shape [n, 4]"),
        (question(X, shape=[-1, 4]), "-1"),
        (question(X, shape=[2**40, 4]), "fewer values"),
        (question(X, shape=[1.5]), "integers"),
        (question(X, data=[1] * 5), "more values"),
        (question(X, data=["1"] * 4), "no FP32"),
        (question(X) | {"outputs": [{"name": "q"}]}, "no output 'q'"),
        (
            question(X) | {"outputs": [{"name": "y", "parameters": {"classification": 1}}]},
            "not supported",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_named(body, cause, server):
    status, answer = server.ask(INFER, body)
    assert status == 400
    assert cause in answer["error"]


def test_http_as_clients_really_speak_it(server):
    text = json.dumps(question(X)).encode()
    assert server.ask(INFER, b"\xef\xbb\xbf" + text + b"\r\n")[0] == 200
    assert server.ask(INFER, iter([text[:9], text[9:]]))[0] == 200  # In chunks.
    assert server.ask(INFER, text + b" " * 900_000)[0] == 200
    head = f"POST {INFER} HTTP/1.1\r\nContent-Length: {len(text)}\r\n".encode()
    with socket.create_connection(("127.0.0.1", server.port)) as raw:
        raw.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert raw.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        raw.sendall(text + head + b"\r\n" + text + b"nonsense\r\n\r\n")
        answers = raw.makefile("rb").read()
    assert (answers.count(b"HTTP/1.1 200"), answers.count(b"HTTP/1.1 400")) == (2, 1)


def test_limits_on_a_request(server):
    assert server.ask(INFER, b" " * (2 << 20))[0] == 413
    assert server.ask(INFER, iter([b" " * (1 << 19)] * 4))[0] == 413
    assert server.ask(INFER, b"1;a=" + b"x" * 200_000, Transfer_Encoding="chunked")[0] == 431
    assert server.ask("/v2", Long="x" * 20000)[0] == 431
    assert server.ask(INFER, b"x", Content_Encoding="gzip")[0] == 415
    assert server.ask("/v2", Host="attacker.example")[0] == 403


def test_a_token(serve, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    server = serve("--token-file", "token")
    assert server.ask("/v2/health/ready")[0] == 200
    for header in ("", "Bearer secre", "secret", "Bearer "):
        assert server.ask("/metrics", Authorization=header)[0] == 401
        assert server.ask(INFER, question(X), Authorization=header)[0] == 401
    assert (
        server.ask(INFER, question(X), Authorization="Bearer secret", Host="models.example")[0]
        == 200
    )


def test_it_refuses_to_start(server, tmp_path):
    model = tmp_path / "model.onnx"
    model.write_bytes(MODELS["product"].SerializeToString())
    assert "--allow-unauthenticated" in fail("serve", model, "--host", "0.0.0.0")
    assert "in use" in fail("serve", model, "--port", server.port)
    assert "two models" in fail("serve", model, model)
    assert "one word" in fail("serve", model, "--token-file", tmp_path / "none")
    assert "--name" in fail("serve", model, model, "--name", "a", status=2)


def test_a_model_name_stays_text(serve):
    server = serve("--name", ODD, "--name", "spin")
    assert server.ask("/v2/models/a%20%22b%22%0A%5C%C3%A9")[1]["name"] == ODD
    assert r'ridgeline_runs_total{model="a \"b\"\\x0a\\é"} 0'.encode() in server.ask("/metrics")[1]


def test_overload_deadlines_and_draining(serve):
    server = serve("--queue-depth=3")
    idle = server.connect()
    idle.connect()
    with ThreadPoolExecutor(3) as pool:
        slow = pool.submit(server.spin, 5_000_000)
        server.await_queued(1)
        late, patient = pool.submit(server.spin, 1, timeout=1), pool.submit(server.spin, 1)
        server.await_queued(3)
        assert server.spin(1) == 503
        assert server.ask(INFER, question(X))[0] == 200
        server.process.send_signal(signal.SIGTERM)
        assert [future.result() for future in (slow, late, patient)] == [200, 504, 200]
    assert idle.sock.recv(1) == b""
    assert server.process.wait(60) == 0


def test_limits_on_connections_and_their_bytes(serve):
    server = serve("--max-connections=2", "--max-held=100KiB", "--timeout=1")
    with socket.create_connection(("127.0.0.1", server.port)) as stalled:
        stalled.sendall(
            f"POST {INFER} HTTP/1.1\r\nContent-Length: 99999\r\n\r\n".encode() + bytes(90_000)
        )
        second = server.connect()
        second.request("GET", "/v2")
        assert second.getresponse().read()
        assert "connections" in server.ask("/v2")[1]["error"]
        second.request("POST", INFER, bytes(90_000))
        assert second.getresponse().status == 503
        assert stalled.recv(1) == b""
    second.close()
    assert server.ask(INFER, question(X))[0] == 200
