"""ridgeline.ray, on a local Ray."""

import contextlib
import json
import os
import socket
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import psutil
import pytest

import ridgeline

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
import ray
from ray import serve

import ridgeline.ray

NET = ridgeline.Inferencer(Path(__file__).parents[2] / "examples/fashion_mnist/model.onnx")
IMAGES = np.random.default_rng(0).random((2000, 1, 28, 28), np.float32)
LOGITS = NET.run({"image": IMAGES})["logits"]


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    # The paths of its sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        options = {"_node_ip_address": "127.0.0.1", "_temp_dir": folder, "include_dashboard": False}
        ray.init(address="local", num_cpus=4, object_store_memory=256 << 20, **options)
        yield
        ray.shutdown()


def workers_named(name):
    """Ray names each process after its actor."""
    descendants = psutil.Process().children(recursive=True)
    return [
        process
        for process in descendants
        if process.is_running() and name in " ".join(process.cmdline())
    ]


def test_no_row_is_lost_when_a_worker_is_killed(tmp_path):
    go_on = tmp_path / "go on"

    def add_images(batch, images=IMAGES):
        """The second half waits, so that the kill comes midway."""
        while batch["id"][0] >= len(images) / 2 and not go_on.exists():
            time.sleep(0.05)
        return batch | {"image": images[batch["id"]]}

    rows = ray.data.range(len(IMAGES), override_num_blocks=40).map_batches(
        add_images, num_cpus=0.5, batch_size=None
    )
    pool = ray.data.ActorPoolStrategy(size=1)
    batches = []
    for batch in ridgeline.ray.predict(rows, NET, batch_size=25, compute=pool).iter_batches(
        batch_size=None
    ):
        batches.append(batch)
        if len(batches) == 2:
            (worker,) = workers_named("_Predictor")
            worker.kill()
            go_on.touch()
    assert batches[0].keys() == {"id", "logits"}
    ids, logits = (np.concatenate([batch[name] for batch in batches]) for name in ("id", "logits"))
    assert sorted(ids) == list(range(len(IMAGES)))
    np.testing.assert_allclose(logits, LOGITS[ids], atol=1e-4)


def test_a_deployment_answers_and_outlives_a_replica():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    handle = serve.run(ridgeline.ray.deployment(NET, num_replicas=2))

    def post(body):
        with urllib.request.urlopen(
            f"http://127.0.0.1:{port}/", json.dumps(body).encode()
        ) as response:
            return json.load(response)

    np.testing.assert_allclose(
        post({"image": IMAGES[:2].tolist()})["logits"], LOGITS[:2], atol=1e-4
    )
    with pytest.raises(urllib.error.HTTPError, match="400"):
        post({"picture": [1]})
    victim = workers_named("ServeReplica")[0]
    victim.kill()
    victim.wait(30)
    for row in range(20):
        # Serve fails a call that it had already given to the dead replica.
        for _ in range(3):
            with contextlib.suppress(ray.exceptions.RayActorError):
                logits = handle.run.remote({"image": IMAGES[row : row + 1]}).result()["logits"]
                break
        np.testing.assert_allclose(logits, LOGITS[row : row + 1], atol=1e-4)
    serve.shutdown()
