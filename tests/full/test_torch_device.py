"""The `ridge` device as programs use it: training, memory, seeds, files and the profiler."""

import copy
import io
import json
import threading

import pytest
import torch
import torch.utils.checkpoint
from torch import nn

import ridgeline.torch
from ridgeline.torch import count_host_fallbacks


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    return f"ridge:{[x.name for x in ridgeline.torch.devices()].index(request.param)}"


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(20, 16, padding_idx=0)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", batch_first=True)
        self.head = nn.Linear(16, 4)

    def forward(self, tokens):
        mask = nn.Transformer.generate_square_subsequent_mask(6, tokens.device)
        return self.head(self.layer(self.embed(tokens), mask).mean(1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(5, 8, bidirectional=True), nn.GRU(16, 4)

    def forward(self, x):
        return self.gru(self.lstm(x.transpose(0, 1))[0])[0][-1]


def mlp():
    return nn.Sequential(nn.Linear(12, 32), nn.ReLU(), nn.Linear(32, 4))


def cnn():
    layers = [nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64, 4))


NETWORKS = {
    "mlp": (mlp, lambda: torch.randn(16, 12)),
    "cnn": (cnn, lambda: torch.randn(16, 1, 8, 8)),
    "transformer": (Transformer, lambda: torch.randint(20, (16, 6))),
    "recurrent": (Recurrent, lambda: torch.randn(16, 3, 5)),
}


def losses(network, x, labels, device):
    network, x, labels = copy.deepcopy(network).to(device), x.to(device), labels.to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 0.02)
    curve = []
    for _ in range(25):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(x), labels)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        curve.append(loss.item())
    return curve


@pytest.mark.parametrize("name", NETWORKS)
def test_training_follows_the_hosts_loss_curve(name, device):
    torch.manual_seed(0)
    build, sample = NETWORKS[name]
    arguments = build(), sample(), torch.randint(4, (16,))
    expected = losses(*arguments, "cpu")
    count_host_fallbacks(reset=True)
    assert losses(*arguments, device) == pytest.approx(expected, rel=2e-3, abs=1e-5)
    assert expected[-1] < 0.6 * expected[0]
    if name == "mlp":
        assert count_host_fallbacks() == {}
    if name == "cnn":
        assert count_host_fallbacks()["aten::convolution_backward"] == 25


def test_batch_norm_keeps_its_running_statistics(device):
    x, layers = torch.randn(4, 3, 5) + 2, [nn.BatchNorm1d(3), nn.BatchNorm1d(3).to(device)]
    for layer in layers:
        layer(x.to(layer.weight.device)).sum().backward()
    torch.testing.assert_close(layers[1].cpu().state_dict(), layers[0].state_dict())


def test_a_checkpoint_draws_the_same_mask_again(device):
    x = torch.ones(64, device=device, requires_grad=True)
    y = torch.utils.checkpoint.checkpoint(nn.functional.dropout, x, use_reentrant=False)
    y.sum().backward()
    assert torch.equal(y, x.grad)


def test_an_encoder_infers_with_a_padding_mask():
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    encoder, x = nn.TransformerEncoder(layer, 1).eval().requires_grad_(False), torch.randn(1, 4, 4)
    padding = torch.arange(4)[None] > 2
    expected = encoder(x, None, padding)[:, :3]
    result = encoder.to("ridge")(x.to("ridge"), None, padding.to("ridge"))
    torch.testing.assert_close(result[:, :3].cpu(), expected)


def test_a_long_running_sum_does_not_drift():
    assert torch.full((10**6,), 0.1, device="ridge").cumsum(0)[-1].item() == pytest.approx(1e5)


def test_copies_cast_broadcast_and_follow_strides(device):
    host = torch.arange(120.0).reshape(4, 5, 6)
    on = host.to(device)
    for x in (host, on):
        x[:, 1::2, :4].copy_(torch.arange(4))
        x[0].t()[1:].copy_(x[1, :, 1:].t().clone().half())
        x[2, :, 0] = 7
        x[3].diagonal().mul_(2)
        x[1].add_(x[1, :1].clone())
    assert torch.equal(on.cpu(), host)
    target = torch.zeros(6, 10, dtype=torch.float64)
    target[:, ::2].copy_(on[2].t())
    assert torch.equal(target[:, ::2], host[2].t().double())
    assert torch.equal(on.to("ridge:0").permute(2, 0, 1).contiguous().cpu(), host.permute(2, 0, 1))
    assert on[1, 2, 3].item() == host[1, 2, 3].item()


@pytest.mark.parametrize("dtype", [torch.complex128, torch.float8_e4m3fn, torch.uint16])
def test_types_without_kernels_are_still_held(dtype, device):
    host = torch.arange(12.0).reshape(3, 4).to(dtype)
    assert torch.equal(host.to(device).t().contiguous().cpu().cdouble(), host.t().cdouble())


def test_conjugated_and_negated_views(device):
    host = torch.randn(3, 3, dtype=torch.complex64)
    on = host.to(device)
    for view in (torch.conj, lambda x: x.conj().imag, lambda x: x.mH @ x * 2j + 1):
        torch.testing.assert_close(view(on).cpu(), view(host))
        torch.testing.assert_close(view(host).to(device).cpu(), view(host))


def test_an_operand_may_overlap_the_result(device):
    host = torch.arange(25.0).reshape(5, 5)
    on = host.to(device)
    on.add_(on.t())
    torch.mm(on, on, out=on)
    assert torch.equal(on.cpu(), (host + host.t()) @ (host + host.t()))


def test_results_keep_the_order_of_their_operands():
    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    result = (x.to("ridge") * torch.ones(3, 1, 1, device="ridge")).relu()
    assert result.stride() == x.stride()
    assert torch.equal(result.cpu(), x.relu())


def test_out_arguments_are_resized():
    x = torch.arange(6, device="ridge").reshape(2, 3)
    assert torch.add(x, 1, out=x.new_empty(0)).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert torch.sum(x, 1, out=x.new_empty(0)).tolist() == [3, 12]
    assert x.resize_(4, 3)[:2].tolist() == [[0, 1, 2], [3, 4, 5]]


def test_wrong_calls_get_pytorchs_own_errors(device):
    def ones(*shape):
        return torch.ones(shape, device=device)

    def labels(*values):
        return torch.tensor(values, device=device)

    for call, message in [
        (lambda: ones(2, 3) @ ones(2, 3), "cannot be multiplied"),
        (lambda: ones(2) + ones(3), "must match"),
        (lambda: ones(1).add_(ones(3)), "broadcast shape"),
        (lambda: ones(2) + torch.ones(2), "same device"),
        (lambda: torch.zeros(()).add_(ones()), "same device"),
        (lambda: torch.bmm(ones(1, 2, 2), ones(3, 2, 2)), "batch2"),
        (lambda: torch.addmm(ones(3, 2), ones(1, 2), ones(2, 2)), "expanded size"),
        (lambda: nn.functional.embedding(labels(-1), ones(3, 2)), "out of range"),
        (lambda: nn.functional.nll_loss(ones(2, 3), labels(0, 3)), "out of bounds"),
        (lambda: nn.functional.conv1d(ones(1, 1, 2), ones(1, 1, 3)), "Kernel size"),
        (lambda: torch.empty(1, device="ridge:99"), "no device ridge:99"),
        (lambda: torch.empty(2**46, device=device), "out of memory"),
    ]:
        with pytest.raises((RuntimeError, IndexError), match=message):
            call()


def test_other_operators_run_on_the_host_and_are_counted(device):
    count_host_fallbacks(reset=True)
    assert torch.tensor([3, 1, 2], device=device).sort().values.tolist() == [1, 2, 3]
    assert count_host_fallbacks(reset=True) == {"aten::sort.values_stable": 1}
    assert count_host_fallbacks() == {}


def test_a_seed_repeats_every_draw(device):
    def draws():
        x = torch.randn(3000, device=device)
        others = torch.rand(7, device=device), torch.randperm(9, device=device)
        return torch.cat([x, nn.functional.dropout(x), *others]).cpu()

    torch.manual_seed(5)
    first, state, second = draws(), torch.ridge.get_rng_state(device), draws()
    torch.ridge.set_rng_state(state, device)
    assert torch.equal(draws(), second)
    torch.manual_seed(5)
    assert torch.equal(draws(), first)
    assert not torch.equal(first, second)
    own = [torch.Generator(device).manual_seed(1) for _ in range(2)]
    assert torch.equal(*(torch.randn(5, device=device, generator=each).cpu() for each in own))


def test_draws_have_their_distributions(device):
    torch.manual_seed(0)
    count_host_fallbacks(reset=True)
    count = 200_000
    normal = torch.randn(count, device=device).cpu()
    uniform = torch.rand(count, device=device).cpu()
    x = torch.ones(count, device=device, requires_grad=True)
    dropped = nn.functional.dropout(x, 0.25)
    dropped.sum().backward()
    assert count_host_fallbacks() == {}
    limit = 2 / count**0.5  # Kolmogorov's distance exceeds it once in 1,500 times.
    for quantiles in (uniform, torch.special.ndtr(normal)):
        assert (quantiles.sort().values - torch.arange(count) / count).abs().max() < limit
        for lag in (1, 1024):
            pair = torch.stack([quantiles[lag:], quantiles[:-lag]])
            assert torch.corrcoef(pair)[0, 1].abs() < 2 * limit
    assert dropped.detach().cpu().unique().tolist() == pytest.approx([0, 4 / 3])
    assert dropped.mean().item() == pytest.approx(1, abs=limit)
    assert torch.equal(x.grad, dropped.detach())


def test_memory_is_counted_and_reused(device):
    torch.ridge.empty_cache()
    torch.ridge.reset_peak_memory_stats(device)
    before = torch.ridge.memory_allocated(device)
    supplied = torch.ridge.memory_stats(device)["num_device_alloc"]
    for _ in range(3):
        torch.empty(1 << 20, dtype=torch.uint8, device=device)
    assert torch.ridge.memory_allocated(device) == before
    assert torch.ridge.max_memory_allocated(device) == before + (1 << 20)
    assert torch.ridge.memory_reserved(device) == before + (1 << 20)
    assert torch.ridge.memory_stats(device)["num_device_alloc"] == supplied + 1


def test_saved_tensors_come_back_where_they_were(device):
    x = torch.randn(4, 6, device=device)
    file = io.BytesIO()
    torch.save([x, x[1:, ::2]], file)
    whole, part = torch.load(io.BytesIO(file.getvalue()))
    assert whole.device == x.device
    assert torch.equal(part, x[1:, ::2])
    assert whole.zero_().sum().item() == part.sum().item() == 0
    assert torch.equal(torch.load(io.BytesIO(file.getvalue()), "cpu")[0], x.cpu())


def test_the_profiler_shows_kernels_and_copies_under_their_operators(device, tmp_path):
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.PrivateUse1]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        x = torch.ones(128, 128).to(device)
        (x @ x).softmax(1).cpu()
    events = {event.name: event for event in profile.events()}
    for name, kernel in (("aten::mm", "matmul"), ("aten::_softmax", "softmax")):
        assert events[name].self_device_time_total > 0
        assert any(kernel in each.name for each in events[name].kernels)
    assert events["aten::mm"].device_memory_usage == 128 * 128 * 4
    assert "RIDGE total" in profile.key_averages().table()
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    trace = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"upload", "download"} <= {x["name"] for x in trace if x.get("cat") == "gpu_memcpy"}


def test_threads_train_at_once():
    torch.manual_seed(0)
    arguments = mlp(), torch.randn(16, 12), torch.randint(4, (16,))
    curves = []
    threads = [
        threading.Thread(target=lambda: curves.append(losses(*arguments, "ridge")))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert curves == [losses(*arguments, "ridge")] * 4
