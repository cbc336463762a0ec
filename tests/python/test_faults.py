"""Runs that must be stopped, models that ask for too much, and machines that run out."""

import os
import resource
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import onnx
import pytest

import command
import ridgeline
import ridgeline.ort
from graphs import assert_same, build, load, random

SPINNING = build(
    'y = Loop(n, "", x) <body = g (int64 i, bool c, float[1] a) => (c, b) { b = Neg(a) }>',
    {"n": np.int64(0), "x": random(1)},
)
ENDLESS, SHORT = ({"n": np.array(n), "x": np.float32([3])} for n in (2**62, 3))


def python(script, *arguments, **options):
    arguments = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, **options)


def limit(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def test_a_deadline_or_an_event_stops_an_endless_loop():
    net, event = load(SPINNING), threading.Event()
    with pytest.raises(ridgeline.CancelledError, match="deadline"):
        net.run(ENDLESS, timeout=0.02)
    assert net.run(SHORT, timeout=100, cancel=event)["y"] == -3
    threading.Timer(0.05, event.set).start()
    for feeds in (ENDLESS, SHORT):
        with pytest.raises(ridgeline.CancelledError, match="cancelled"):
            net.run(feeds, cancel=event)
    assert net.run(SHORT)["y"] == -3


def test_a_deadline_stops_a_run_between_kernels():
    nodes = " ".join(f"x{i + 1} = Softmax(x{i})" for i in range(2000))
    feeds = {"x0": random(2000, 2000)}
    with pytest.raises(ridgeline.CancelledError):
        load(build(nodes, feeds, ["x2000"])).run(feeds, timeout=0.01)


@pytest.mark.parametrize("options", [{"timeout": -1}, {"timeout": np.nan}, {"cancel": True}])
def test_bad_ways_to_stop(options):
    with pytest.raises(ridgeline.InvalidError, match=next(iter(options))):
        load(SPINNING).run(SHORT, **options)


def test_terminate_stops_a_session():
    options = ridgeline.ort.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(ridgeline.Error, match="terminate"):
        ridgeline.ort.InferenceSession(SPINNING.SerializeToString()).run(None, ENDLESS, options)


def test_ctrl_c_stops_an_endless_loop(tmp_path):
    script = """
        import signal, sys, threading, numpy as np, ridgeline
        signal.signal(signal.SIGINT, signal.default_int_handler)
        net, x = ridgeline.Inferencer(sys.argv[1]), np.float32([3])
        try:
            threading.Timer(0.1, lambda: print(flush=True)).start()
            net.run({"n": np.array(2**62), "x": x})
        except KeyboardInterrupt:
            print(net.run({"n": np.array(3), "x": x})["y"])"""
    with python(script, command.save(SPINNING, tmp_path)) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "[-3.]\n"
        finally:
            process.kill()


def test_running_out_of_memory_leaves_the_model_usable(tmp_path):
    feeds = {"x": random(1), "shape": np.array([1])}
    script = """
        import resource, sys, numpy as np, ridgeline
        net = ridgeline.Inferencer(sys.argv[1], threads=2)
        run = lambda n: net.run({"x": np.float32([0]), "shape": np.array([n])})["y"]
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
        for n in (2**28, 2**26 + 2**25, 2**40):
            try:
                run(n)
            except ridgeline.Error as error:
                print("out of memory" in str(error), run(4).sum())"""
    model = build("e = Expand(x, shape)  s = Exp(e)  y = Softmax(s)", feeds)
    with python(script, command.save(model, tmp_path)) as process:
        assert process.communicate()[0] == "True 1.0\n" * 3


@pytest.mark.parametrize("action", ["run", "pack", "quantize", "export-hls"])
def test_a_full_disk_leaves_no_half_written_file(action, tmp_path):
    feeds, out = {"x": random(1, 100)}, tmp_path / "out"
    model = command.save(
        build("y = MatMul(x, w)", feeds, constants={"w": random(100, 3000)}), tmp_path
    )
    (tmp_path / "data").mkdir()
    np.save(data := tmp_path / "data/x.npy", feeds["x"])
    ridgeline.quantize(model, [feeds], 8, bundle := tmp_path / "model.ridge")
    arguments = {
        "run": [model, "-i", f"x={data}", "-o", out],
        "pack": [model, "-o", out / "y.npy"],
        "quantize": [model, "--data", data.parent, "-o", out / "y.ridge"],
        "export-hls": [bundle, "-o", out / "design"],
    }[action]
    out.mkdir()
    (out / "y.npy").write_text("earlier")

    process = command.start(action, *arguments, preexec_fn=limit(resource.RLIMIT_FSIZE, 8192))
    assert process.returncode == 1
    assert "cannot write" in process.stderr
    assert (out / "y.npy").read_text() == "earlier"
    assert [path.name for path in out.iterdir()] == ["y.npy"]


def test_writing_keeps_links_modes_and_pipes(tmp_path):
    model = command.save(SPINNING, tmp_path)
    (private := tmp_path / "private").touch(0o640)
    (link := tmp_path / "link").symlink_to(private)
    command.succeed("pack", model, "-o", link)
    assert link.is_symlink()
    assert private.stat().st_mode & 0o777 == 0o640
    assert ridgeline.Inferencer(private).run(SHORT)["y"] == -3
    os.mkfifo(pipe := tmp_path / "pipe")
    assert "not a regular file" in command.fail("pack", model, "-o", pipe)
    assert pipe.is_fifo()


def nested_ifs(depth):
    branch = onnx.parser.parse_graph("g () => (y) { y = Identity(x) }")
    node = onnx.helper.make_node("If", ["c"], ["y"], else_branch=branch)
    model = build([node], {"x": random(1), "c": np.array(True)})
    inner = model.graph.node[0]
    for _ in range(depth):
        attribute = inner.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH)
        attribute.g.output.add(name="y")
        inner = attribute.g.node.add(op_type="If", input=["c"], output=["y"])
    return model


def folding_chain(step):
    nodes = "a = Range(zero, count, one)  a0 = Reshape(a, square) "
    nodes += " ".join(f"a{i + 1} = {step.format(f'a{i}')}" for i in range(2000))
    numbers = {"zero": np.float32(0), "one": np.float32(1), "count": np.float32(2**20)}
    return build(
        nodes + " y = Add(a2000, x)", {"x": random(1)}, constants=numbers | {"square": [1024] * 2}
    )


GREEDY = {
    "declared shape": (lambda: build("y = Relu(x)", {"x": (np.float32, [2**40] * 2)}), "elements"),
    "nesting": (lambda: nested_ifs(90), "more than 64 deep"),
    "huge constant": (
        lambda: build("y = ConstantOfShape(s)", {}, constants={"s": [2**20] * 2}),
        "",
    ),
    "folded products": (lambda: folding_chain("MatMul({0}, {0})"), ""),
    "folded functions": (lambda: folding_chain("Sin({0})"), ""),
}


@pytest.mark.parametrize("name", GREEDY)
def test_a_small_file_cannot_take_much_memory_or_work_to_load(name, tmp_path):
    make, refusal = GREEDY[name]

    def cap():
        limit(resource.RLIMIT_AS, 2**30)()
        limit(resource.RLIMIT_CPU, 20)()

    path = command.save(make(), tmp_path)
    process = command.start("inspect", path, "-t", "cpu", "--threads", 1, preexec_fn=cap)
    assert process.returncode == (1 if refusal else 0), process.stderr
    assert refusal in process.stderr


def test_over_two_gigabytes_of_external_weights(tmp_path):
    rows, width = 600_000, 1024
    model = build("e = Gather(table, ids)  y = MatMul(e, w)", {"ids": np.array([0, 0])})
    offset, w = 4 * rows * width, random(width, 8)
    for name, shape, start in [("table", [rows, width], 0), ("w", w.shape, offset)]:
        tensor = model.graph.initializer.add(name=name, data_type=1, dims=shape, data_location=1)
        tensor.external_data.add(key="location", value="weights")
        tensor.external_data.add(key="offset", value=str(start))
    with (tmp_path / "weights").open("wb") as sparse:
        sparse.seek(offset - 4 * width)
        sparse.write(random(width).tobytes() + w.tobytes())
    y = ridgeline.Inferencer(command.save(model, tmp_path)).run({"ids": np.array([rows - 1, 5])})[
        "y"
    ]
    assert_same(y, np.stack([random(width) @ w, np.zeros(8, np.float32)]))
