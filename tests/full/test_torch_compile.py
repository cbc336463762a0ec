"""`torch.compile(backend="ridgeline")` against eager PyTorch."""

import copy
import gc
import os
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from bench.networks import build_network
from bench.suite import MODELS_BY_NAME
from ridgeline._compile.options import Options


@pytest.fixture(autouse=True)
def _inference():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def loaded(monkeypatch):
    """The Inferencers that the backend makes for graphs, as weak references."""
    nets, load = [], Options.load

    def spy(options, model):
        net = load(options, model)
        if net.header.graph_name == "aten":
            nets.append(weakref.ref(net))
        return net

    monkeypatch.setattr(Options, "load", spy)
    return nets


def compiled(function, dynamic=None, **options):
    return torch.compile(
        function, backend="ridgeline", dynamic=dynamic, options={"strict": True, **options}
    )


def expect_alike(got, expected):
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4, equal_nan=True)


def mlp():
    return nn.Sequential(nn.Linear(96, 128), nn.GELU(), nn.Linear(128, 8)).eval()


@pytest.mark.parametrize("name", ["mobilenetv2", "unet", "distilgpt2"])
def test_whole_models_run_as_one_graph(name, loaded):
    model = MODELS_BY_NAME[name]
    network = build_network(model).eval()
    inputs = [torch.from_numpy(x) for x in model.cases[0].inputs().values()]
    expected = network(*inputs)
    error = (compiled(network)(*inputs) - expected).norm() / expected.norm()
    assert error < 1e-4
    assert len(loaded) == 1


FUNCTIONS = {
    "pools": lambda x: (
        functional.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        functional.avg_pool2d(x, 3, 2, 1, True, False),
        functional.avg_pool2d(x, 2),
        functional.adaptive_avg_pool2d(x, 1),
    ),
    "resizes": lambda x: (
        functional.interpolate(x, scale_factor=2),
        functional.interpolate(x, (5, 13)),
        functional.interpolate(x[..., ::2], size=x.shape[2:]),
        functional.interpolate(x, (13, 5), mode="bilinear"),
        functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True),
        functional.interpolate(x, (9, 12), mode="bicubic"),
    ),
    "pads": lambda x: (
        [functional.pad(x, (1, 2, 0, 1), mode) for mode in ("reflect", "replicate")]
        + [functional.pad(x, (2, -1), value=3)]
    ),
    "norms": lambda x: (
        functional.group_norm(x, 2),
        functional.layer_norm(x, x.shape[-1:]),
        functional.rms_norm(x, x.shape[-1:]),
        functional.normalize(x),
        x.std(1),
    ),
    "attention": lambda x: (
        functional.scaled_dot_product_attention(x, x[:, :, 1:], x[:, :, 1:], is_causal=True),
        functional.scaled_dot_product_attention(x, x, x, x[..., :1] > 0, scale=0.3),
        functional.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], enable_gqa=True),
    ),
    "views": lambda x: (
        torch.cat(x.chunk(2, 1)[::-1], 0).flatten(2).mT * 2,
        torch.stack(x.unbind(1), -1)[:, -1, ::2].flip(1),
        x.roll((1, -2), (2, 3)).repeat(1, 2, 1, 1).tril(1),
        functional.pixel_shuffle(x, 2) + 1,
    ),
    "indices": lambda x: (
        x[:, torch.arange(2)[:, None], torch.arange(3) - 1],
        x[torch.arange(2), :, torch.arange(2)],
        x.gather(1, x.argmax(1, keepdim=True)),
        torch.where(x > 0, x, torch.full_like(x, -1)).cumsum(2) / x.shape[2],
    ),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_operators_match(name, dynamic):
    function = compiled(FUNCTIONS[name], dynamic)
    for shape in [(2, 4, 6, 10), (3, 4, 7, 10)]:
        x = torch.randn(shape)
        torch._dynamo.mark_static(x, 1)
        expect_alike(function(x), FUNCTIONS[name](x))


def test_one_packing_serves_every_shape(loaded):
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval()
    function = compiled(layer, dynamic=True)
    for batch, tokens in [(2, 5), (3, 17), (6, 2)]:
        x, padding = torch.randn(batch, tokens, 32), torch.rand(batch, tokens) > 0.7
        padding[:, 0] = False
        expect_alike(function(x, None, padding), layer(x, None, padding))
    assert len(loaded) == 1
    assert "attention" in [node.op for node in loaded[0]().placement()]


def test_fast_paths_of_attention_modules():
    attention = nn.MultiheadAttention(16, 2, batch_first=True).eval()
    layer = nn.TransformerEncoderLayer(
        16, 2, 8, 0, "gelu", batch_first=True, norm_first=True
    ).eval()
    x, mask = torch.randn(2, 5, 16), nn.Transformer.generate_square_subsequent_mask(5)

    def function(x):
        return attention(x, x, x), attention(x, x, x, None, False, mask < 0)[0], layer(x, mask)

    expect_alike(compiled(function)(x), function(x))


def test_what_it_cannot_take_runs_in_pytorch(loaded):
    def function(x, state):
        y = (x * 2).mT.sort(1).values.exp() + torch.rand(1)
        state.add_(y.sum())
        return torch.fft.rfft(y).abs() + 1, y[1:], x.tanh().as_strided((2, 2), (1, 2))

    x, results = torch.randn(4, 6).t(), []
    for each in (function, compiled(function, strict=False)):
        torch.manual_seed(1)
        state = torch.zeros(1)
        results.append((*each(x, state), state))
    expect_alike(results[1], results[0])
    assert [y.stride() for y in results[1]] == [y.stride() for y in results[0]]
    assert loaded
    with pytest.raises(Exception, match="strict, and cannot take"):
        compiled(function)(x, state)


@pytest.mark.parametrize(
    "change", ["in place", "data", "numpy", "storage", "parameter", "load", "swap"]
)
def test_changed_weights_are_never_stale(change):
    network, x = mlp(), torch.randn(3, 96)
    weight = network[0].weight
    alias = weight.detach().numpy()
    function = compiled(network)
    for step in range(1, 4):
        before = function(x)
        {
            "in place": lambda: weight[64].add_(1),
            "data": lambda: network[2].bias.data.add_(1),
            "numpy": lambda step=step: alias.__setitem__((70, 3), 50 * step),
            "storage": lambda: setattr(weight, "data", weight + 1),
            "parameter": lambda: setattr(network[0], "weight", nn.Parameter(torch.randn(128, 96))),
            "swap": lambda: torch.utils.swap_tensors(network[2].weight, mlp()[2].weight),
            "load": lambda: network.load_state_dict(mlp().state_dict()),
        }[change]()
        expect_alike(function(x), network(x))
        assert not torch.equal(function(x), before)


def test_two_graphs_both_see_a_change():
    network, x = mlp(), torch.randn(3, 96)
    functions = [compiled(network), compiled(lambda x: network(x) + 0)]
    for _ in range(3):
        for function in functions * 2:
            expect_alike(function(x), network(x))
        network[0].weight.data[64] += 1


def test_a_change_by_another_process_is_seen():
    network, x = mlp().share_memory(), torch.randn(3, 96)
    function, alias = compiled(network), network[0].weight.detach().numpy()
    before = function(x)
    if (child := os.fork()) == 0:
        alias[64] = 1
        os._exit(0)
    os.waitpid(child, 0)
    assert not torch.equal(function(x), before)
    expect_alike(function(x), network(x))


def test_weights_that_keep_changing_are_not_packed_each_time(loaded):
    network, x = mlp(), torch.randn(3, 96)
    function = compiled(network)
    for _ in range(30):
        network[0].weight.mul_(1.01)
        expect_alike(function(x), network(x))
    assert len(loaded) == 3  # Packed twice, and then once without the weights.
    for _ in range(20):
        expect_alike(function(x), network(x))
    assert len(loaded) == 4


def test_modules_of_one_class_keep_their_own_weights_and_free_them(loaded):
    networks, x = [mlp(), mlp()], torch.randn(3, 96)
    for network in networks * 2:
        expect_alike(compiled(network)(x), network(x))
    assert len(loaded) == 2
    del network, networks[1]
    gc.collect()
    assert [net() is not None for net in loaded] == [True, False]


def test_options_reach_the_runtime(loaded):
    network, x = mlp(), torch.randn(64, 96)
    result = compiled(network, precision="i16", threads=1)(x)
    assert (loaded[0]().precision, loaded[0]().threads) == ("i16", 1)
    assert 0 < (result - network(x)).norm() < 1e-3 * result.norm()
    expect_alike(compiled(network, device="opencl")(x), network(x))
    assert "opencl" in [node.device for node in loaded[1]().placement()]
    for options, message in [({"precision": "i3"}, "unknown precision"), ({"x": 1}, "option 'x'")]:
        with pytest.raises(Exception, match=message):
            compiled(network, **options)(x)


def test_halves_and_unchanged_inputs():
    network, x = mlp().bfloat16(), torch.randn(96, 3).bfloat16().t()
    torch.testing.assert_close(compiled(network)(x), network(x), rtol=0.03, atol=0.01)
    x.resize_(1000)


def test_a_bad_index_is_an_error():
    function = compiled(nn.Embedding(4, 2))
    with pytest.raises(IndexError, match="out of range"):
        function(torch.from_numpy(np.array([1, -1])))


def test_a_graph_that_does_not_load_runs_in_pytorch():
    def function(x):
        return functional.pad(x, (-4, 5), "replicate")

    x = torch.randn(2, 3, 4)
    expect_alike(compiled(function, strict=False)(x), function(x))


def test_a_graph_that_needs_gradients_trains_in_pytorch():
    network, x = mlp(), torch.randn(3, 96)
    twin = copy.deepcopy(network)
    with torch.enable_grad():
        with pytest.warns(UserWarning, match="no_grad"):
            compiled(network, strict=False)(x).sum().backward()
        twin(x).sum().backward()
    assert torch.equal(network[0].weight.grad, twin[0].weight.grad)
