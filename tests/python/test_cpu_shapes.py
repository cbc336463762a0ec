"""The paths of `cpu` for short rows, thin products and other types, against `reference`."""

import numpy as np
import pytest

import ridgeline
from graphs import build, load, random
from test_cpu_kernels import SIZES, add_tail, compare, instruction_set, pick, scrambled  # noqa: F401

SEEDS = range(30)
SHORT = (1, 2, 3, 4, 5, 8, 9, 16, 17, 24, 25)


def scrambled_as(generator, dtype, *shape):
    """With few distinct values, so that there are ties."""
    return (scrambled(generator, *shape) * 3).round().astype(np.int64).astype(dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
def test_copies_between_any_layouts(dtype):
    generator = np.random.default_rng(0)
    for _ in range(150):
        shape = generator.permutation(
            [2, pick(generator, SHORT), pick(generator, SHORT), pick(generator, SIZES)]
        )
        x = generator.integers(0, 255, shape).astype(dtype).transpose(generator.permutation(4))
        cuts = [slice(None)] * 6 + [
            slice(None, None, -1),
            slice(1, None),
            slice(None, None, 2),
            slice(1),
        ]
        part = x[tuple(pick(generator, cuts) for _ in shape)]
        x = (
            np.broadcast_to(part, [37 if size == 1 else size for size in part.shape])
            if part.size < 3000
            else part
        )
        y = load(build("y = Identity(x)", {"x": x}), threads=2).run({"x": x})["y"]
        np.testing.assert_array_equal(y, x)


@pytest.mark.parametrize("seed", SEEDS)
def test_elementwise_with_short_inner_axes(seed):
    generator = np.random.default_rng(seed)
    shape = (3, pick(generator, (2, 70, 700)), pick(generator, SHORT), pick(generator, SHORT))
    feeds = {
        "x": random(*shape),
        "a": random(shape[1], 1, shape[3]),
        "b": random(3, 1, shape[2], 1),
    }
    compare("p = Mul(x, a) y = Add(p, b)", feeds)


@pytest.mark.parametrize("seed", SEEDS)
def test_reductions_and_their_places(seed):
    generator = np.random.default_rng(seed)
    shape = generator.permutation(
        [pick(generator, (1, 3)), pick(generator, SHORT), pick(generator, (*SIZES, 1300))]
    )
    for dtype in (np.float32, np.float64, np.int32, np.int64, np.uint8):
        x = scrambled_as(generator, dtype, *shape)
        if x.dtype.kind == "f":
            x[generator.random(shape) < 0.02] = pick(generator, (np.nan, np.inf, -np.inf))
        for axis in range(3):
            for op in ("ReduceSum", "ReduceMax", "ReduceMin"):
                compare(f"y = {op}(x, axes)", {"x": x}, {"axes": [axis]})
            for op in ("ArgMax", "ArgMin") * (dtype != np.uint8):
                assert compare(f"y = {op}<axis={axis}>(x)", {"x": x}) == [op.lower()]


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("length", [*SHORT, 40])
def test_softmax_of_short_rows_and_of_columns(op, length):
    x = random(2, 600, length) * 5
    x[0, 1], x[0, 2, -1], x[0, 3, -1], x[0, 4, 0], x[0, 5] = 3, np.nan, -np.inf, np.inf, -np.inf
    compare(f"y = {op}(x)", {"x": x})
    compare(f"y = {op}<axis=1>(x)", {"x": x.transpose(0, 2, 1).copy()})


@pytest.mark.parametrize("seed", range(80))
def test_products_without_packing(seed):
    generator = np.random.default_rng(seed)
    sizes = [
        pick(generator, SHORT[:7]),
        pick(generator, (1, *SIZES)),
        pick(generator, (*SIZES, 1500)),
    ]
    rows, depth, columns = generator.permutation(sizes)
    a_batch, b_batch = pick(
        generator, [((), ()), ((2,), ()), ((3,), (3,)), ((2, 1), (3,)), ((), (2,))]
    )
    shapes = {"x": (*a_batch, rows, depth), "w": (*b_batch, depth, columns)}
    feeds, constants = {name: scrambled(generator, *shape) for name, shape in shapes.items()}, {}
    shape = (*np.broadcast_shapes(a_batch, b_batch), rows, columns)
    nodes = add_tail(generator, "h = MatMul(x, w)", feeds, constants, shape, len(shape) - 1)
    compare(nodes, feeds, constants, snr=100)
    for dtype, scale in ((np.float64, 1), (np.int32, 40001), (np.int64, 2**40 + 1)):
        feeds = {
            name: scrambled_as(generator, dtype, *shape) * scale for name, shape in shapes.items()
        }
        assert compare("y = MatMul(x, w)", feeds, snr=280) == ["matmul"]


@pytest.mark.parametrize("seed", SEEDS)
def test_gather_elements(seed):
    generator = np.random.default_rng(seed)
    shape = generator.permutation([2, pick(generator, SHORT), pick(generator, (*SIZES, 5000))])
    axis = int(generator.integers(3))
    x = scrambled_as(
        generator, pick(generator, (np.uint8, np.float16, np.float32, np.int64)), *shape
    )
    taken = [7 if i == axis else max(1, size - seed % 2) for i, size in enumerate(shape)]
    indices = generator.integers(-shape[axis], shape[axis], taken[seed % 3 :])
    feeds = {"x": x, "i": np.broadcast_to(indices, taken)}
    nodes = f"y = GatherElements<axis={axis}>(x, i)"
    assert compare(nodes, feeds) == ["gather_at"]
    indices.flat[-1] = pick(generator, (shape[axis], -shape[axis] - 1, -(2**63)))
    with pytest.raises(ridgeline.InvalidError, match=f"index {indices.flat[-1]} is out of range"):
        load(build(nodes, feeds), threads=2).run(feeds)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("channels", [1, 3, 70])
@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (3, 1), (3, 2), (9, 1), (7, 2)])
def test_pools_of_few_channels_and_large_windows(op, channels, kernel, stride):
    x = random(2, channels, 13, 700 // channels + 9)
    x[1, 0, 5, 6] = np.nan
    window = f"kernel_shape=[{kernel},{kernel}], strides=[{stride},{stride}], pads=[1,0,1,1]"
    compare(f"y = {op}<{window}, ceil_mode=1>(x)", {"x": x})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("width", [1, 9, 77, 200, 333, 900])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_resize_along_the_innermost_axes(mode, width, channels):
    x, sizes = random(7, 200, channels), np.array([5 + 4 * (width % 2), width, channels])
    x[3, 100] = np.nan if mode == "nearest" else 0
    nodes = f'y = Resize<mode="{mode}", antialias={int(mode == "linear")}>(x, , , sizes)'
    compare(nodes, {"x": x}, {"sizes": sizes})


def test_a_crop_fills_what_lies_outside():
    region = np.float32([0, 0, -0.2, 1.3, 1, 1, 1.1, -0.1])
    constants = {"region": region, "sizes": [2, 3, 31, 45]}
    mode = 'mode="linear", coordinate_transformation_mode="tf_crop_and_resize"'
    nodes = f"y = Resize<{mode}, extrapolation_value=7.0>(x, region, , sizes)"
    compare(nodes, {"x": random(2, 3, 20, 30)}, constants)


@pytest.mark.parametrize("images", [1, 3])
def test_plain_kernels_in_slices(images):
    feeds = {"x": random(images, 8, 40, 50), "grid": random(images, 30, 20, 2)}
    feeds |= {"doubles": random(images, 8, 40, 50, dtype=np.float64), "boxes": random(60, 4) * 20}
    feeds["which"] = np.arange(60) % images
    for nodes in (
        *(f"y, i = TopK<axis={axis}>(x, k)" for axis in (0, 2, -1)),
        "v, y = TopK(x, k)",
        "y = GridSample(x, grid)",
        "y = MaxPool<kernel_shape=[2,3]>(doubles)",
        "y = RoiAlign<output_height=3, output_width=2>(x, boxes, which)",
    ):
        assert "sliced plain" in compare(nodes, feeds, {"k": [images]})
    feeds["which"][-1] = images
    with pytest.raises(ridgeline.InvalidError, match="RoiAlign"):
        load(build(nodes, feeds), threads=3).run(feeds)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("batch", "rows"), [((), 13), ((), 256), ((3,), 40)])
def test_products_that_pack_each_panel_as_they_go(batch, rows, order):
    w = np.asarray(random(2100, 150), order=order) * np.ones((*batch, 1, 1), np.float32)
    feeds = {"x": random(*batch, rows, 2100), "w": w, "b": random(150)}
    compare("h = MatMul(x, w) s = Add(h, b) y = Relu(s)", feeds, snr=100)


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceMax"])
@pytest.mark.parametrize("length", [1 << 18, (1 << 18) + 5])
def test_a_long_row_is_shared_between_threads(op, length):
    compare(f"y = {op}(x, axes)", {"x": random(2, length) + 1}, {"axes": np.array([1])}, snr=100)


def test_a_copy_past_the_caches():
    feeds = {"x": np.arange((8 << 20) + 3, dtype=np.float32)}
    assert np.array_equal(load(build("y = Identity(x)", feeds)).run(feeds)["y"], feeds["x"])
