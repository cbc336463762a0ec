"""Attention in precision "i16"."""

import numpy as np
import pytest

from fixed_point import exact, instruction_set, worst_snr  # noqa: F401
from graphs import assert_same, build, load, random


def operands(keys=600, queries=150, depth=128, width=128, batch=1):
    return {
        "q": random(batch, 2, queries, depth),
        "k": random(batch, 2, keys, depth, seed=1),
        "v": random(batch, 2, keys, width, seed=2),
    }


def attention(feeds):
    return build(f"y = Attention({', '.join(feeds)})", feeds, opset=23)


def attend(feeds, threads=1, fixed=True):
    """Fails unless the result shows that fixed point ran, or with `fixed` false that it did not."""
    model = attention(feeds)
    actual = load(model, precision="i16", threads=threads, strict=True).run(feeds)["y"]
    assert (
        np.array_equal(actual, load(model, threads=threads).run(feeds)["y"], equal_nan=True)
        != fixed
    )
    return actual


def mask(visible):
    return np.where(visible, np.float32(0), np.float32(-np.inf))


@pytest.mark.parametrize(
    ("keys", "depth", "width"), [(197, 128, 128), (773, 99, 72), (1500, 130, 133), (577, 128, 65)]
)
@pytest.mark.parametrize("masking", ["none", "causal", "right", "left", "bias"])
def test_sizes_and_masks(keys, depth, width, masking):
    feeds = operands(keys, 151, depth, width)
    ahead = np.arange(keys) - np.arange(keys - 151, keys)[:, None]
    if masking == "bias":
        feeds["mask"] = random(151, keys)
    elif masking != "none":
        visible = {"causal": ahead <= 0, "right": ahead[-1:] < -20, "left": ahead[-1:] > -170}
        feeds["mask"] = mask(visible[masking] & np.ones((151, 1), bool))
    fixed = masking in ("none", "bias") or (keys > 256 and masking != "left")
    for threads in (1, 3):
        assert_same(attend(feeds, threads, fixed), exact(attention(feeds), feeds), snr=60)


@pytest.mark.parametrize("case", ["sink", "keys", "queries and keys", "values", "one value"])
def test_outliers(case):
    feeds = operands()
    if case == "sink":
        feeds["q"][..., 0], feeds["k"][..., 0] = 10, 0
        feeds["k"][:, :, 0, 0] = 16
        feeds["v"][:, :, 0] /= 3000
    if "keys" in case:
        feeds["k"][..., 5] = 3000
        feeds["q"][..., 5] *= 1 if "queries" in case else 1 / 3000
    if case == "values":
        feeds["v"][..., 9] *= 3000
    if case == "one value":
        feeds["v"][:, :, 77] *= 3000
    actual, expected = attend(feeds), exact(attention(feeds), feeds)
    sizes = expected.std(2, keepdims=True) if case == "values" else 1
    assert min(worst_snr(actual / sizes, expected / sizes, axis) for axis in (2, 3)) > 50


@pytest.mark.parametrize("garbage", [1e4, 1e15])
def test_hidden_keys_and_other_rows_of_the_batch_change_nothing(garbage):
    feeds = operands(batch=2) | {"mask": mask(np.tile(np.arange(600) < 530, (150, 1)))}
    first = {name: value[:1] if value.ndim == 4 else value for name, value in feeds.items()}
    expected = attend(first)
    feeds["k"][:, :, 530:] *= garbage
    feeds["v"][:, :, 530:] *= garbage
    feeds["v"][1] *= garbage
    np.testing.assert_array_equal(attend(feeds, threads=3)[:1], expected)


@pytest.mark.parametrize("name", ["q", "k", "v"])
def test_nan_is_kept(name):
    feeds = operands()
    feeds[name][0, 1, 70, 3] = np.nan
    assert_same(attend(feeds), exact(attention(feeds), feeds), snr=60)


def test_sparse_values():
    feeds = operands()
    feeds["v"] = np.maximum(feeds["v"] - 1.5, 0)
    assert worst_snr(attend(feeds), exact(attention(feeds), feeds), axis=-2) > 55
