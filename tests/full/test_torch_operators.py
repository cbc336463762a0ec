"""Every native operator and its gradient against the host, on PyTorch's own OpInfo samples."""

import itertools

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import ridgeline.torch

NATIVE = (
    """abs acos acosh add addcdiv addcmul addmm addmv all amax amin any argmax argmin asin
    asinh atan atanh baddbmm bitwise_and bitwise_not bitwise_or bitwise_xor bmm cat ceil clamp
    clamp_max clamp_min clone conj_physical contiguous cos cosh cumsum div dot double eq erf exp
    expm1 fill float floor full_like gather ge gt half index_select int isnan le lerp log log10
    log1p log2 log_softmax logical_and logical_not logical_or logical_xor long lt masked_fill matmul
    maximum mean minimum mm mul mv ne neg ones_like pow reciprocal rsqrt rsub sigmoid sign sin sinh
    softmax sqrt sub sum tan tanh trunc var where zero_ zeros_like native_layer_norm
    native_dropout_backward _softmax_backward_data
    as_strided diagonal expand flatten narrow permute reshape select split squeeze t transpose
    unfold unsqueeze view view_as_complex""".split()
    + [
        f"nn.functional.{name}"
        for name in """celu conv1d conv2d conv3d conv_transpose1d conv_transpose2d cross_entropy elu
    embedding gelu hardsigmoid hardswish hardtanh layer_norm leaky_relu linear logsigmoid mish
    mse_loss nll_loss prelu relu relu6 selu silu softplus threshold""".split()
    ]
)
COMPLEX = "abs add addmm bmm conj_physical div exp matmul mean mm mul neg sub sum".split()
# What the native operators and their gradients may leave to the host.
FOR_THE_HOST = {
    "convolution_backward", "embedding_renorm_", "flip", "scatter_add", "index_add", "isinf",
    "masked_select",
    "_index_put_impl_", "nonzero", "index", "unfold_backward", "sgn", "_unique2", "sort",
}  # fmt: skip
NEED_AN_AXIS = ("argmax", "argmin", "cumsum", "gather", "index_select", "var")
TOLERANCES = {torch.bfloat16: 5e-2, torch.float64: 1e-9}


# The two variants need a view's whole storage, and a complex number.
INFOS = [
    x for x in op_db if x.name in NATIVE and x.variant_test_name not in ("partial_views", "complex")
]


def cases():
    for info in INFOS:
        for device, dtype in [
            ("cpu", torch.float32), ("cpu", torch.complex64), ("cpu", torch.int64),
            ("cpu", torch.float64), ("cpu", torch.bfloat16), ("cpu", torch.bool),
            ("opencl", torch.float32), ("opencl", torch.complex64),
        ]:  # fmt: skip
            is_skipped = (device, dtype) == ("opencl", torch.complex64) and info.name not in COMPLEX
            if info.supports_dtype(dtype, "cpu") and not is_skipped:
                name = f"{device}-{info.full_name}-{str(dtype)[6:]}"
                yield pytest.param(info, device, dtype, id=name)


def ridge(name):
    return f"ridge:{[device.name for device in ridgeline.torch.devices()].index(name)}"


def evaluate(function, sample, device):
    """The results and the gradients of a seeded sum of them, on the host."""

    def moved(x):
        if 0 in x.stride() or x.numel() == 0:
            copy = x.detach().to(device, copy=True)
        else:
            copy = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=device)
            copy.copy_(x.detach())
        return copy.requires_grad_(x.requires_grad)

    arguments = tree_map_only(torch.Tensor, moved, (sample.input, sample.args, sample.kwargs))
    if "device" in sample.kwargs:
        arguments[2]["device"] = device
    results = tree_leaves(function(arguments[0], *arguments[1], **arguments[2]))
    assert all(result.device == torch.device(device) for result in results)
    leaves = [x for x in tree_leaves(arguments) if getattr(x, "requires_grad", False)]
    outputs = [result for result in results if result.requires_grad]
    random = torch.Generator().manual_seed(0)
    seeds = [torch.randn(y.shape, dtype=y.dtype, generator=random).to(device) for y in outputs]
    if outputs:
        results += torch.autograd.grad(outputs, leaves, seeds, allow_unused=True)
    return tree_map_only(torch.Tensor, lambda x: x.detach().cpu(), results)


def expect_alike(function, sample, device, dtype):
    expected = evaluate(function, sample, "cpu")
    for got, wanted in zip(evaluate(function, sample, device), expected, strict=True):
        tolerance = TOLERANCES.get(dtype, 2e-5)
        if "layer_norm" in str(function):  # The host's gradient of one element is 1e-4, not 0.
            tolerance = max(tolerance, 1e-4 if dtype == torch.float32 else 0)
        if "hardsigmoid" in str(function):  # The host's gradient has 1/6 in float32.
            tolerance = max(tolerance, 1e-7)
        if wanted is not None and wanted.dtype == torch.float32:
            tolerance = max(tolerance, 2e-5)
        has_scale = wanted is not None and wanted.numel() > 0 and wanted.dtype != torch.bool
        scale = wanted.abs().nan_to_num(0, 0, 0).double().mean().item() if has_scale else 0
        torch.testing.assert_close(
            got,
            wanted,
            rtol=tolerance,
            atol=tolerance * max(scale, 1) * 2,
            equal_nan=True,
            msg=lambda text: f"{text}\n{sample.summary()}",
        )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("info", "device", "dtype"), list(cases()))
def test_operator_and_gradient_match_the_host(info, device, dtype):
    torch.manual_seed(0)
    has_gradient = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=has_gradient))
    is_native = dtype == torch.float32 or (dtype == torch.complex64 and info.name in COMPLEX)
    for sample in samples:
        ridgeline.torch.count_host_fallbacks(reset=True)
        expect_alike(info.op, sample, ridge(device), dtype)
        names = {name[6:].partition(".")[0] for name in ridgeline.torch.count_host_fallbacks()}
        tensors = [x for x in tree_leaves([sample.input, sample.args]) if torch.is_tensor(x)]
        is_degenerate = any(x.dim() == 0 or x.numel() == 0 for x in tensors)
        if is_native and not (is_degenerate and info.name in NEED_AN_AXIS):
            assert names <= FOR_THE_HOST


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("info", [x for x in INFOS if x.inplace_variant], ids=lambda x: x.full_name)
def test_in_place_form_matches_the_host(info):
    torch.manual_seed(0)
    dtype = torch.float32 if info.supports_dtype(torch.float32, "cpu") else torch.int32
    for sample in info.sample_inputs("cpu", dtype):
        if not sample.broadcasts_input and 0 not in sample.input.stride():
            expect_alike(info.inplace_variant, sample, "ridge:0", dtype)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "info", [x for x in INFOS if x.error_inputs_func], ids=lambda x: x.full_name
)
def test_wrong_calls_are_errors(info):
    for wrong in itertools.islice(info.error_inputs("cpu"), 40):
        sample = wrong.sample_input
        if "out" in sample.kwargs or "memory" in wrong.error_regex or not wrong.error_regex:
            continue  # Their tensors overlap, which copies of them do not; or they are no errors.
        with pytest.raises(wrong.error_type):
            evaluate(info.op, sample, "ridge:0")
