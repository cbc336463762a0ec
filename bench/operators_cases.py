"""The cases of `bench.operators`. Each group is called twice: `n(small, large)` picks a size.

A small case has about a thousand elements, and a large one up to about a million.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto
from onnx.parser import parse_graph

from bench.operators_model import (
    Case,
    Operand,
    fed,
    given,
    indices,
    places,
    sequence,
    values,
    weights,
)

Size = Callable[[int, int], int]
Cases = Iterator[Case]
Attributes = dict[str, Any]

TYPES = {"f32": "f4", "f64": "f8", "f16": "f2", "i64": "i8", "i32": "i4", "i8": "i1", "u8": "u1"}
TYPES |= {"bool": "?"}
CODES = {"f32": TensorProto.FLOAT, "f64": TensorProto.DOUBLE, "f16": TensorProto.FLOAT16}
CODES |= {"i64": TensorProto.INT64, "i32": TensorProto.INT32, "u8": TensorProto.UINT8}
CODES |= {"bool": TensorProto.BOOL}


def typed(name: str, *shape: int, low: float = -99) -> Operand:
    return values(*shape, low=low, high=99, dtype=TYPES[name])


def functions(n: Size) -> Cases:
    shape = (n(8, 512), n(128, 1024))
    x, positive = values(*shape), values(*shape, low=1, high=50)
    unbounded = (
        "Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf "
        "IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus "
        "Softsign Swish Tan Tanh ThresholdedRelu"
    )
    for name in unbounded.split():
        yield Case(name, x)
    for name in ("Acosh", "Log", "Sqrt"):
        yield Case(name, positive)
    for name in ("Acos", "Asin", "Atanh"):
        yield Case(name, values(*shape, low=-0.99, high=0.99))
    yield Case("Gelu tanh", x, approximate="tanh")
    for title in ("Exp f64", "Sqrt f64", "Tanh f64", "Sigmoid f16", "Neg i64", "Abs i32"):
        yield Case(title, typed(title.split()[1], *shape, low=0))
    yield Case("Not", typed("bool", *shape))
    yield Case("BitwiseNot", typed("i32", *shape))
    for name in ("f32", "i64"):
        yield Case(f"Clip {name}", typed(name, *shape), *(given(v, TYPES[name]) for v in (0, 6)))
    for exponent in (2, 3, 0.5, 1.7):
        yield Case(f"Pow by {exponent}", positive, given(exponent, "f4"))
    yield Case("Pow", positive, x)
    for usual, others in (("f32", "f16 f64 i64 i32 u8 bool"), ("i64", "i32 bool")):
        for other in others.split():
            for source, target in ((usual, other), (other, usual)):
                operand = typed(source, *shape, low=0)
                yield Case(f"Cast {source} to {target}", operand, to=CODES[target])
    yield Case("CastLike", x, typed("i32", 1))
    yield Case("BitCast", x, to=CODES["i32"], opset=26)


def arithmetic(n: Size) -> Cases:
    rows, columns = shape = (n(8, 512), n(128, 1024))
    x, image = values(*shape), values(1, n(8, 128), n(12, 64), n(12, 64))
    kinds = {
        "Add": "f32 f64 f16 i64 i32 u8",
        "Mul": "f32 i64 i32",
        "Sub": "f32 i64",
        "Div": "f32 f64 i64 i32",
        "Mod": "i64 i32",
        "Max": "f32 i64",
        "Min": "f32 i32",
        "Equal": "f32 i64 i32 bool",
        "Less": "f32 f64 i64",
        "Greater": "f32 i32",
        "LessOrEqual": "f32",
        "GreaterOrEqual": "f32",
        "And": "bool",
        "Or": "bool",
        "Xor": "bool",
        "BitwiseAnd": "i32",
        "BitwiseOr": "i64",
        "BitwiseXor": "u8",
    }
    for operator, names in kinds.items():
        for name in names.split():
            yield Case(f"{operator} {name}", typed(name, *shape), typed(name, *shape, low=1))
    yield Case("Mod f32", x, values(*shape, low=0.1), fmod=1)
    yield Case("Div i64 by a number", typed("i64", *shape), given(7))
    yield Case("BitShift", typed("u8", *shape), values(*shape, dtype="u1"), direction="LEFT")
    yield Case("Add a number", x, values())
    yield Case("Add a row", x, values(columns))
    yield Case("Add a column", x, values(rows, 1))
    yield Case("Add a row and a column", values(rows, 1), values(columns))
    for width in (2, 3, 4):
        points = values(rows * columns // width, width)
        yield Case(f"Mul rows of {width} by a row", points, values(width))
        yield Case(f"Mul rows of {width} by a column", points, values(rows * columns // width, 1))
    yield Case("Mul by channel", image, values(n(8, 128), 1, 1))
    yield Case("PRelu", image, weights(n(8, 128), 1, 1))
    yield Case("Sum", x, x, x)
    yield Case("Mean", x, x, x)
    for name in ("f32", "i64"):
        yield Case(f"Where {name}", typed("bool", *shape), *[typed(name, *shape)] * 2)
    yield Case("Where a row or a number", typed("bool", columns), x, values())


def reductions(n: Size) -> Cases:
    a, b, c = shape = (n(4, 64), n(8, 64), n(32, 256))
    x, positive = values(*shape), values(*shape, low=0.9, high=1.1)
    short, axes = values(a * b * c // 4, 4), {"first": 0, "middle": 1, "last": 2}
    for name in ("ReduceSum", "ReduceMax"):
        for place, axis in axes.items():
            yield Case(f"{name} {place}", x, given([axis]))
        yield Case(f"{name} all", x)
        yield Case(f"{name} first and last", x, given([0, 2]))
        yield Case(f"{name} rows of 4", short, given([1]))
        yield Case(f"{name} 4 columns", short, given([0]))
        for kind in ("i64", "i32", "f64"):
            yield Case(f"{name} last {kind}", typed(kind, *shape), given([2]))
    for name in ("L1", "L2", "LogSum", "LogSumExp", "Mean", "Min", "Prod", "SumSquare"):
        yield Case(f"Reduce{name} last", positive, given([2]))
    yield Case("ReduceMean middle", x, given([1]))
    yield Case("ReduceMean last f16", typed("f16", *shape), given([2]))
    yield Case("ReduceSum first i64", typed("i64", *shape), given([0]))
    yield Case("ReduceMax last u8", typed("u8", *shape), given([2]))
    for name in ("ArgMax", "Softmax", "LogSoftmax"):
        for place, axis in axes.items():
            yield Case(f"{name} {place}", x, axis=axis)
        yield Case(f"{name} rows of 4", short, axis=1)
    yield Case("ArgMax one row", values(a * b * c), axis=0)
    yield Case("ArgMax last i32", typed("i32", *shape), axis=2)
    yield Case("ArgMin last", x, axis=2)
    yield Case("Softmax last f64", values(*shape, dtype="f8"))
    yield Case("Hardmax", x)
    for place, axis in axes.items():
        yield Case(f"CumSum {place}", x, given(axis))
    yield Case("CumSum last i64", typed("i64", *shape), given(2))
    yield Case("CumProd", positive, given(2), opset=26)
    top = partial(Case, outputs=2)
    yield top("TopK 1", x, given([1]))
    yield top("TopK 5", x, given([5]))
    yield top("TopK 3 middle", x, given([3]), axis=1)
    yield top("TopK of one row", values(a * b * c), given([n(50, 300)]))
    yield top("TopK sorting", values(a, c), given([c]))
    yield top("TopK 5 i64", typed("i64", *shape), given([5]))
    labels = indices(a * b, below=c)
    yield Case("NegativeLogLikelihoodLoss", values(a * b, c), labels)
    yield Case("SoftmaxCrossEntropyLoss", values(a * b, c), labels)


def movement(n: Size) -> Cases:
    rows, columns = shape = (n(32, 1024), n(32, 1024))
    channels, side = n(8, 64), n(12, 128)
    x, image = values(*shape), values(1, channels, side, side)
    for name in ("Identity", "Dropout", "Flatten", "Shape", "Size", "EyeLike"):
        yield Case(name, x)
    yield Case("Reshape", x, given([-1]))
    yield Case("Squeeze", image, given([0]))
    yield Case("Unsqueeze", x, given([0]))
    for name in ("f32", "i64", "f16", "u8"):
        yield Case(f"Transpose {name}", typed(name, *shape))
    yield Case("Transpose to channels last", image, perm=[0, 2, 3, 1])
    yield Case("Transpose heads", values(1, side, 8, channels), perm=[0, 2, 1, 3])
    for name in ("f32", "u8"):
        yield Case(f"Transpose colours {name}", typed(name, rows, columns // 4, 3), perm=[2, 0, 1])
    yield Case("Transpose a channel shuffle", values(side * side, 2, channels // 2), perm=[0, 2, 1])
    half, pairs = values(rows, columns // 2), values(rows * columns // 4, 2)
    yield Case("Concat first", half, half, axis=0)
    yield Case("Concat last", half, half, axis=1)
    yield Case("Concat rows of 2", pairs, pairs, axis=1)
    yield Case("Concat rows of 1", *[values(rows * columns // 4, 1)] * 4, axis=1)
    yield Case("Split first", x, outputs=2, num_outputs=2)
    yield Case("Split last", x, outputs=4, num_outputs=4, axis=1)
    yield Case("Split rows of 2", pairs, outputs=2, num_outputs=2, axis=1)
    for variant, start, end, step in (
        ("inside", 1, -1, 1),
        ("step 2", 0, columns, 2),
        ("reversed", -1, -columns - 1, -1),
    ):
        yield Case(f"Slice {variant}", x, *(given([v]) for v in (start, end, 1, step)))
    yield Case(
        "Slice rows of 2", values(rows * columns // 4, 4), given([0]), given([2]), given([1])
    )
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield Case(f"Pad {mode}", image, given([0, 0, 2, 2] * 2), mode=mode)
    yield Case("CenterCropPad", image, given([side - 2, side + 2]), axes=[2, 3])
    yield Case("Expand a row", values(columns), given(shape))
    yield Case("Expand a column", values(rows, 1), given(shape))
    yield Case("Expand to rows of 4", values(rows * columns // 4, 1), given([1, 4]))
    yield Case("Expand a column bool", typed("bool", rows, 1), given(shape))
    yield Case("Tile", values(rows // 2, columns // 2), given([2, 2]))
    yield Case("Tile rows of 2", pairs, given([1, 2]))
    for mode in ("DCR", "CRD"):
        yield Case(f"DepthToSpace {mode}", image, blocksize=2, mode=mode)
    yield Case("SpaceToDepth", image, blocksize=2)
    yield Case("Trilu", x)
    yield Case(
        "ReverseSequence", values(side, 8, channels), values(8, low=1, high=side, dtype="i8")
    )
    yield Case("ConstantOfShape", fed(shape))
    for name in ("i64", "f32"):
        yield Case(f"Range {name}", *(fed(v, TYPES[name]) for v in (0, rows * columns, 1)))
    yield Case("OneHot", indices(rows, below=columns), given(columns), given([0, 1], "f4"))
    patches = values(1, channels * 9 // 4, side * side)
    yield Case("Col2Im", patches, given([side, side]), given([3, 3]), pads=[1] * 4)


def indexing(n: Size) -> Cases:
    rows, columns = shape = (n(32, 1024), n(32, 512))
    x, count = values(*shape), rows * columns // 4
    yield Case("Gather rows", x, indices(rows, below=rows))
    yield Case("Gather rows of 4", values(count, 4), indices(count, below=count))
    yield Case("Gather one column", x, given(3), axis=1)
    for name in ("f32", "i64", "u8"):
        yield Case(
            f"Gather last {name}", typed(name, *shape), indices(columns, below=columns), axis=1
        )
    yield Case("GatherElements first", x, indices(*shape, below=rows))
    yield Case("GatherElements last", x, indices(*shape, below=columns), axis=1)
    yield Case("GatherElements rows of 4", values(count, 4), indices(count, 4, below=count))
    yield Case("GatherND rows", x, indices(rows, 1, below=rows))
    yield Case("GatherND elements", x, indices(count, 2, below=columns))
    few = (rows, columns // 4)
    along = indices(*few, below=columns), values(*few)
    yield Case("Scatter", x, *along, axis=1, opset=10)
    for mode in ("none", "add", "max"):
        yield Case(f"ScatterElements {mode}", x, *along, axis=1, reduction=mode)
    yield Case("ScatterElements first", x, indices(*shape, below=rows), x)
    for mode in ("none", "add"):
        operands = places(rows // 2, 1, below=rows), values(rows // 2, columns)
        yield Case(f"ScatterND rows {mode}", x, *operands, reduction=mode)
    yield Case(
        "ScatterND elements", values(4 * count), places(count, 1, below=4 * count), values(count)
    )
    yield Case("TensorScatter", values(1, 8, rows, 64), values(1, 8, 1, 64), fed([5]))
    yield Case("Compress rows", x, typed("bool", rows), axis=0)
    yield Case("Compress elements", x, typed("bool", rows * columns))
    for name in ("bool", "f32"):
        yield Case(f"NonZero {name}", typed(name, *shape))
    yield Case("Unique", indices(count // 4, below=count // 16), outputs=4)
    grams: Attributes = {
        "ngram_counts": [0, 50],
        "ngram_indexes": range(75),
        "pool_int64s": [*range(50)] * 2,
    }
    lengths = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
    yield Case("TfIdfVectorizer", indices(*few, below=60), mode="TF", **grams, **lengths)


def products(n: Size) -> Cases:
    side, long, many = n(32, 384), n(64, 1024), n(64, 16384)
    x = values(side, side)
    for name in ("f32", "f64", "f16", "i32", "i64"):
        yield Case(f"MatMul {name}", *[values(side, side, dtype=TYPES[name])] * 2)
    yield Case("MatMul by weights", x, weights(side, side))
    yield Case("MatMul weights first", weights(side, side), x)
    for variant, a, b in (
        ("vector by matrix", (1, long), (long, long)),
        ("4 rows", (4, long), (long, long)),
        ("matrix by vector", (long, long), (long, 1)),
        ("4 columns", (long, long), (long, 4)),
        ("dot product", (16 * many,), (16 * many,)),
        ("outer product", (long, 1), (1, long)),
        ("depth 4", (long, 4), (4, long)),
        ("points by 3 x 3", (4 * many, 3), (3, 3)),
        ("3 x 3 by points", (3, 3), (3, 4 * many)),
        ("long depth", (8, many), (many, 8)),
        ("batch of 4 x 4", (many, 4, 4), (many, 4, 4)),
        ("batch of 16 x 16", (many // 16, 16, 16), (many // 16, 16, 16)),
        ("batch of dots", (many // 4, 1, 64), (many // 4, 64, 1)),
        ("heads", (8, side // 2, 64), (8, 64, side // 2)),
    ):
        yield Case(f"MatMul {variant}", values(*a), values(*b))
    yield Case("MatMul vector by weights", values(1, long), weights(long, long))
    yield Case("MatMul weights by vector", weights(long, long), values(long))
    yield Case("Gemm", x, weights(side, side), weights(side), transB=1)
    yield Case("Gemm transposed A", x, x, x, transA=1, alpha=0.5, beta=2.0)
    yield Case("Gemm transposed B", x, x, transB=1)
    yield Case("Gemm vector, transposed B", values(1, long), values(long, long), transB=1)
    yield Case("Gemm f64", *[values(side, side, dtype="f8")] * 3, transB=1)
    heads = values(2, 4, side // 2, 32)
    yield Case("Einsum scores", heads, heads, equation="bhid,bhjd->bhij")
    yield Case("Einsum row dots", values(long, long), values(long, long), equation="ij,ij->i")
    yield Case("Einsum outer", values(long), values(long), equation="i,j->ij")
    yield Case("Einsum sum", values(long, long), equation="ij->j")
    yield Case("Einsum diagonal", values(8, side, side), equation="bii->bi")
    yield Case("Einsum chain", x, x, x, equation="ij,jk,kl->il")
    yield Case("Det 3 x 3", values(many // 4, 3, 3))
    yield Case("Det", values(side // 4, side // 4, low=-0.5, high=0.5))
    yield Case("com.microsoft.FusedMatMul", x, x, transB=1, alpha=0.5)
    yield Case("com.microsoft.FusedGemm", x, weights(side, side), weights(side), activation="Relu")


def windows(n: Size) -> Cases:
    c, side = n(16, 64), n(8, 56)
    same: Attributes = {"pads": [1] * 4}
    image, line = values(1, c, side, side), values(1, c, side * side)
    volume = values(1, c // 2, n(4, 16), side // 2, side // 2)
    yield Case("Conv 3 x 3", image, weights(c, c, 3, 3), weights(c), **same)
    yield Case("Conv 1 x 1", image, weights(c, c, 1, 1))
    yield Case("Conv stride 2", image, weights(c, c, 3, 3), strides=[2, 2], **same)
    yield Case("Conv dilated", image, weights(c, c, 3, 3), dilations=[2, 2], **same)
    yield Case("Conv 4 groups", image, weights(c, c // 4, 3, 3), group=4, **same)
    yield Case("Conv of colours", values(1, 3, 2 * side, 2 * side), weights(c, 3, 3, 3), **same)
    yield Case("Conv of one channel", values(1, 1, 4 * side, 4 * side), weights(1, 1, 5, 5))
    yield Case("Conv depthwise", image, weights(c, 1, 3, 3), group=c, **same)
    yield Case("Conv depthwise, fed weights", image, values(c, 1, 3, 3), group=c, **same)
    yield Case("Conv fed weights", image, values(c, c, 3, 3), **same)
    yield Case("Conv 1-D", line, weights(c, c, 5))
    yield Case("Conv 3-D", volume, weights(c // 2, c // 2, 3, 3, 3), pads=[1] * 6)
    yield Case("com.microsoft.FusedConv", image, weights(c, c, 1, 1), activation="Relu")
    yield Case("ConvTranspose 2 x 2", image, weights(c, c, 2, 2), strides=[2, 2])
    yield Case("ConvTranspose 4 x 4", image, weights(c, c // 2, 4, 4), strides=[2, 2], **same)
    yield Case("ConvTranspose depthwise", image, weights(c, 1, 4, 4), strides=[2, 2], group=c)
    yield Case("ConvTranspose 1-D", line, weights(c, c // 2, 8), strides=[4])
    yield Case("DeformConv", image, weights(c, c, 3, 3), values(1, 18, side, side), **same)
    for name in ("MaxPool", "AveragePool"):
        yield Case(f"{name} 2 x 2", image, kernel_shape=[2, 2], strides=[2, 2])
        yield Case(f"{name} 3 x 3", image, kernel_shape=[3, 3], **same)
        yield Case(f"{name} 1-D", line, kernel_shape=[3], strides=[2])
        yield Case(f"{name} 3-D", volume, kernel_shape=[2] * 3, strides=[2] * 3)
    yield Case("MaxPool 9 x 9", image, kernel_shape=[9, 9], pads=[4] * 4)
    yield Case("MaxPool of one channel", values(1, 1, 8 * side, 8 * side), kernel_shape=[3, 3])
    yield Case(
        "MaxPool 2 x 2 of colours",
        values(1, 3, 4 * side, 4 * side),
        kernel_shape=[2, 2],
        strides=[2, 2],
    )
    yield Case("MaxPool with indices", image, outputs=2, kernel_shape=[2, 2], strides=[2, 2])
    yield Case("MaxPool u8", typed("u8", 1, c, side, side), kernel_shape=[3, 3], strides=[2, 2])
    spots = places(1, c, side, side, below=4 * c * side * side)
    yield Case("MaxUnpool", image, spots, kernel_shape=[2, 2], strides=[2, 2])
    yield Case("LpPool", image, kernel_shape=[2, 2], strides=[2, 2])
    for name in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"):
        yield Case(name, image, opset=21)
    yield Case("GlobalAveragePool 7 x 7", values(1, n(32, 2048), 7, 7))


def sampling(n: Size) -> Cases:
    c, side, count = n(4, 64), n(12, 56), n(8, 128)
    image, photo = values(1, c, side, side), (1, 3, 8 * side, 8 * side)
    double, smaller = given([1, 1, 2, 2], "f4"), given([1, 1, 0.4, 0.4], "f4")
    for mode in ("nearest", "linear", "cubic"):
        yield Case(f"Resize {mode}", image, None, double, mode=mode)
        yield Case(f"Resize {mode} down", values(*photo), None, smaller, mode=mode)
        grid = values(1, side, side, 2, low=-1.1, high=1.1)
        yield Case(f"GridSample {mode}", image, grid, mode=mode)
    yield Case("Resize antialias", values(*photo), None, smaller, mode="linear", antialias=1)
    for mode in ("nearest", "linear"):
        yield Case(f"Resize {mode} u8", typed("u8", *photo), None, smaller, mode=mode)
    crop: Attributes = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    yield Case(
        "Resize crop",
        image,
        given([0, 0, 0.1, 0.1, 1, 1, 0.9, 0.9], "f4"),
        None,
        given([1, c, 2 * side, 2 * side]),
        **crop,
    )
    yield Case("Upsample", image, double, opset=9)
    flow = values(1, *photo[2:], 2, low=-1.1, high=1.1)
    yield Case("GridSample of colours", values(*photo), flow, padding_mode="border")
    cube = (side // 2,) * 3
    yield Case("GridSample 3-D", values(1, 4, *cube), values(1, *cube, 3, low=-1, high=1))
    yield Case("AffineGrid", values(1, 2, 3), given(photo))

    def boxes(*shape: int, extent: float, lead: int = 0) -> Operand:
        def make(random: np.random.Generator) -> np.typing.NDArray[np.float32]:
            corner, size = random.random((2, *shape, 2), np.float32) * np.float32(extent)
            parts = [np.zeros((*shape, lead), np.float32), corner * 0.7, corner * 0.7 + size * 0.25]
            return np.concatenate(parts, axis=-1)

        return Operand(make)

    regions = boxes(count, extent=side), indices(count, below=1)
    for mode in ("avg", "max"):
        bins = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
        yield Case(f"RoiAlign {mode}", image, *regions, mode=mode, opset=21, **bins)
    yield Case(
        "MaxRoiPool", image, boxes(count, extent=side, lead=1), pooled_shape=[7, 7], opset=21
    )
    candidates = boxes(1, 16 * count, extent=1), values(1, 4, 16 * count)
    yield Case("NonMaxSuppression", *candidates, given([100]), given([0.5], "f4"), given([0], "f4"))


def norms(n: Size) -> Cases:
    c, side, tokens, width = n(8, 128), n(12, 64), n(8, 512), n(128, 768)
    image, x = values(1, c, side, side), values(1, tokens, width)
    channel, row = values(c, low=0.5).fixed(), weights(width)
    yield Case("BatchNormalization", image, *[channel] * 4)
    yield Case("BatchNormalization of rows", values(side * side, c), *[channel] * 4)
    yield Case("InstanceNormalization", image, channel, channel)
    yield Case("GroupNormalization", image, channel, channel, num_groups=4)
    yield Case("MeanVarianceNormalization", image)
    yield Case("LRN", image, size=5)
    yield Case("LpNormalization last", x)
    yield Case("LpNormalization channels", image, axis=1)
    yield Case("LayerNormalization", x, row, row)
    yield Case("LayerNormalization rows of 8", values(tokens * width // 8, 8), weights(8))
    half = values(width, dtype="f2").fixed()
    yield Case("LayerNormalization f16", values(tokens, width, dtype="f2"), half, half)
    yield Case("RMSNormalization", x, row)
    yield Case("SimplifiedLayerNormalization", x, row)
    yield Case("com.microsoft.SkipLayerNormalization", x, x, row, row)
    yield Case("com.microsoft.SkipSimplifiedLayerNormalization", x, x, row)
    words, tables = (
        values(1, tokens, low=0, high=99, dtype="i4"),
        (weights(99, width), weights(tokens, width)),
    )
    yield Case(
        "com.microsoft.EmbedLayerNormalization", words, None, *tables, None, row, row, outputs=2
    )
    for name in ("BiasGelu", "FastGelu"):
        yield Case(f"com.microsoft.{name}", x, row)
    for name in ("Gelu", "QuickGelu"):
        yield Case(f"com.microsoft.{name}", x)


def sequence_models(n: Size) -> Cases:
    heads, tokens, hidden = n(2, 8), n(8, 256), n(16, 128)
    width = heads * 64
    q, x = values(1, heads, tokens, 64, low=-1, high=1), values(1, tokens, width, low=-1, high=1)
    past = values(1, heads, 4 * tokens, 64)
    yield Case("Attention", q, q, q)
    yield Case("Attention causal", q, q, q, is_causal=1)
    yield Case("Attention one query", values(1, heads, 1, 64), past, past)
    yield Case("com.microsoft.MultiHeadAttention", x, x, x, num_heads=heads)
    yield Case(
        "com.microsoft.Attention", x, weights(width, 3 * width), weights(3 * width), num_heads=heads
    )
    lengths = fed([tokens - 1], "i4"), fed(tokens, "i4")
    grouped = {"outputs": 3, "num_heads": heads, "kv_num_heads": heads // 2}
    keys = values(1, tokens, width // 2)
    yield Case("com.microsoft.GroupQueryAttention", x, keys, keys, None, None, *lengths, **grouped)
    angles, positions = weights(tokens, 32), indices(1, tokens, below=tokens)
    yield Case("RotaryEmbedding", q, angles, angles, positions)
    yield Case("RotaryEmbedding interleaved", q, angles, angles, positions, interleaved=1)
    yield Case("com.microsoft.RotaryEmbedding", q, positions, angles, angles)
    for name, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        matrix = values(1, gates * hidden, hidden, low=-0.1, high=0.1).fixed()
        for batch in (1, 16):
            steps = values(n(4, 32), batch, hidden)
            yield Case(f"{name} batch {batch}", steps, matrix, matrix, hidden_size=hidden)


def quantization(n: Size) -> Cases:
    shape, side, c = (n(8, 512), n(128, 1024)), n(32, 384), n(16, 64)
    scale, zero, signed_zero = given(0.03, "f4"), given(128, "u1"), given(0, "i1")
    by_row = values(shape[0], low=0.02, high=0.04).fixed(), given([0] * shape[0], "i1")
    yield Case("QuantizeLinear", values(*shape), scale, zero)
    yield Case("QuantizeLinear by row", values(*shape), *by_row, axis=0)
    yield Case("DequantizeLinear", typed("u8", *shape), scale, zero)
    yield Case("DequantizeLinear by row", typed("i8", *shape), *by_row, axis=0)
    scales = values(shape[0], shape[1] // 32)
    yield Case("DequantizeLinear by block", typed("i8", *shape), scales, block_size=32)
    yield Case("DynamicQuantizeLinear", values(*shape), outputs=3)
    # Weights of 7 bits, so that ONNX Runtime's 16-bit partial sums cannot saturate.
    narrow = partial(values, low=-63, high=64, dtype="i1")
    for integer, linear, x, w in (
        ("MatMulInteger", "QLinearMatMul", typed("u8", side, side), narrow(side, side)),
        ("ConvInteger", "QLinearConv", typed("u8", 1, c, side // 8, side // 8), narrow(c, c, 3, 3)),
    ):
        yield Case(integer, x, w.fixed(), zero)
        yield Case(linear, x, scale, zero, w.fixed(), scale, signed_zero, given(2, "f4"), zero)
    yield from onnx_runtime_quantization(n)


def onnx_runtime_quantization(n: Size) -> Cases:
    shape, side, hidden = (n(8, 512), n(128, 1024)), n(32, 384), n(16, 256)
    scale, zero, signed_zero = given(0.03, "f4"), given(128, "u1"), given(0, "i1")
    x, result = (typed("u8", *shape), scale, zero), (given(0.07, "f4"), zero)
    image = typed("u8", 1, n(4, 64), n(16, 96), n(16, 96)), scale, zero
    narrow = partial(values, low=-63, high=64, dtype="i1")
    a, b = typed("u8", side, side), narrow(side, side).fixed()

    def case(name: str, *operands: Operand | None, **attributes: Any) -> Case:
        return Case(f"com.microsoft.{name}", *operands, **attributes)

    yield case("QLinearAdd", *x, *x, *result)
    yield case("QLinearMul", *x, *x, *result)
    yield case("QLinearConcat", *result, *x, *x, axis=1)
    yield case("QLinearWhere", values(*shape, dtype="?"), *x, *x, *result)
    yield case("QLinearLeakyRelu", *x, *result)
    yield case("QLinearSigmoid", *x, given(1 / 256, "f4"), given(0, "u1"))
    yield case("QLinearSoftmax", *x, given(1 / 256, "f4"), given(0, "u1"), axis=-1, opset=13)
    yield case("QLinearAveragePool", *image, scale, zero, kernel_shape=[3, 3], strides=[2, 2])
    yield case("QLinearGlobalAveragePool", *image, scale, zero)
    yield case("QGemm", a, scale, zero, b, scale, signed_zero)
    yield case("MatMulIntegerToFloat", a, b, scale, scale, zero)
    yield case("DynamicQuantizeMatMul", values(side, side), b, scale)
    codes = values(4 * side, side // 32, 16, low=0, high=256, dtype="u1").fixed()
    blocks = {"K": side, "N": 4 * side, "block_size": 32}
    for name, rows in (("MatMulNBits", side), ("MatMulNBits one row", 1)):
        yield case(name, values(rows, side), codes, weights(4 * side, side // 32), **blocks)
    table = values(999, hidden // 2, low=0, high=256, dtype="u1").fixed()
    words, scales = indices(side, below=999), weights(999, hidden // 16)
    yield case("GatherBlockQuantized", table, words, scales, block_size=16)


def signals(n: Size) -> Cases:
    rows, length = n(4, 128), n(64, 1024)
    yield Case("DFT", values(rows, length, 2))
    yield Case("DFT real, of 400", values(n(1, 32), 400, 1), onesided=1)
    yield Case("STFT", values(1, rows * length // 4 + 256, 1), given(128), weights(256))
    for name in ("HannWindow", "HammingWindow", "BlackmanWindow"):
        yield Case(name, fed(16 * length))
    yield Case(
        "MelWeightMatrix", fed(n(8, 80)), fed(length), fed(16000), fed(0, "f4"), fed(8000, "f4")
    )
    chances = values(rows, 2 * length, low=0, high=1)
    for name in ("RandomNormal", "RandomUniform"):
        yield Case(name, shape=[rows, 2 * length], opset=21)
        yield Case(f"{name}Like", chances, opset=21)
    yield Case("Bernoulli", chances, opset=21)
    yield Case("Multinomial", chances, sample_size=4, opset=21)


def control(n: Size) -> Cases:
    count, width = n(4, 256), n(64, 1024)
    x, row = values(count, width), values(width)
    parts = sequence(row, count)
    branch = parse_graph("branch () => (float[N, W] z) { z = Neg(x1) }")
    yield Case("If", fed(True, "?"), x, outer=1, then_branch=branch, else_branch=branch)
    body = "(int64 i, bool c, float[W] a) => (bool d, float[W] b) { d = Identity(c) b = Neg(a) }"
    yield Case("Loop", fed(count), given(True, "?"), row, body=parse_graph(f"body {body}"))
    body = "(float[W] a, float[W] x) => (float[W] b, float[W] y) { b = Add(a, x) y = Neg(b) }"
    yield Case("Scan", row, x, outputs=2, body=parse_graph(f"body {body}"), num_scan_inputs=1)
    yield Case(
        "SequenceMap", parts, body=parse_graph("body (float[W] a) => (float[W] b) { b = Neg(a) }")
    )
    yield Case("SequenceConstruct", x, x)
    yield Case("SequenceEmpty")
    yield Case("SequenceAt", parts, fed(1))
    yield Case("SequenceInsert", parts, row)
    yield Case("SequenceErase", parts)
    yield Case("SequenceLength", parts)
    yield Case("ConcatFromSequence", parts, axis=0)
    yield Case("SplitToSequence", x)
    for name in ("Optional", "OptionalGetElement", "OptionalHasElement"):
        yield Case(name, x)
    yield Case("Constant", value_floats=[1.0] * (count * width // 4))


GROUPS = {
    "Functions and casts": functions,
    "Arithmetic and logic": arithmetic,
    "Reductions and ranking": reductions,
    "Movement": movement,
    "Indexing": indexing,
    "Products": products,
    "Convolution and pooling": windows,
    "Sampling and detection": sampling,
    "Normalisation": norms,
    "Attention and recurrence": sequence_models,
    "Quantisation": quantization,
    "Signals and random numbers": signals,
    "Control flow and sequences": control,
}
SIZES: dict[str, Size] = {"small": lambda small, _: small, "large": lambda _, large: large}


def cases(size: str) -> dict[str, Case]:
    """Every case, by title."""
    return {case.title: case for group in GROUPS.values() for case in group(SIZES[size])}
