"""Small seeded networks, each with a maker of its inputs, for the quantisation tests."""

import dataclasses
from collections.abc import Callable

import numpy as np
import onnx

import ridgeline
from graphs import build

f32 = np.float32


@dataclasses.dataclass
class Network:
    model: onnx.ModelProto
    feed: Callable  # (seed, batch) -> {name: array}

    def samples(self, count=12):
        return [self.feed(seed, 4) for seed in range(100, 100 + count)]


def quantized(network, folder, **options):
    path = folder / "model.ridge"
    report = ridgeline.quantize(
        network.model.SerializeToString(), network.samples(), output=path, **options
    )
    return path, report


def weights(seed, **shapes):
    """Each keeps the variance of what it multiplies. A list of one axis is small, like a bias."""
    generator = np.random.default_rng(seed)
    fans = {1: lambda _: 25, 2: lambda shape: shape[0]}
    return {
        name: f32(
            generator.standard_normal(shape)
            / np.sqrt(fans.get(len(shape), lambda shape: np.prod(shape[1:]) / 2)(shape))
        )
        for name, shape in shapes.items()
    }


def of_arrays(nodes, shape, constants, opset=17):
    """With one input, `x`, of any batch."""
    model = build(nodes, {"x": (f32, ["batch", *shape])}, constants=constants, opset=opset)

    def feed(seed, batch):
        return {"x": np.random.default_rng(seed).standard_normal((batch, *shape), f32)}

    return Network(onnx.shape_inference.infer_shapes(model), feed)


def residual_cnn():
    constants = weights(
        1, w1=(24, 3, 5, 5), b1=(24,), w2=(32, 24, 3, 3), w3=(32, 32, 3, 3), b3=(32,)
    )
    constants |= weights(2, w4=(32, 24, 1, 1), w5=(32, 10), b5=(10,), shift=(32,), mean=(32,))
    constants |= {"gain": f32(np.linspace(-1, 2, 32)), "variance": f32(np.linspace(0.5, 2, 32))}
    nodes = """
        c1 = Conv<strides=[2, 2], pads=[2, 2, 2, 2]>(x, w1, b1)  r1 = Relu(c1)
        p1 = MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>(r1)
        c2 = Conv<pads=[1, 1, 1, 1]>(p1, w2)
        n2 = BatchNormalization(c2, gain, shift, mean, variance)  r2 = Relu(n2)
        c3 = Conv<pads=[1, 1, 1, 1]>(r2, w3, b3)  c4 = Conv(p1, w4)
        sum = Add(c3, c4)  r3 = Relu(sum)
        pooled = GlobalAveragePool(r3)  flat = Flatten(pooled)  y = Gemm(flat, w5, b5)"""
    return of_arrays(nodes, (3, 45, 52), constants)


def mobile_cnn():
    constants = weights(3, w1=(20, 5, 1, 1), w2=(20, 1, 3, 3), b2=(20,), w3=(20, 20, 1, 1))
    constants |= weights(4, w4=(6, 10, 3, 1), w5=(7, 26, 2, 2))
    constants |= {"zero": f32(0), "six": f32(6)}
    nodes = """
        c1 = Conv(x, w1)  r1 = Clip(c1, zero, six)
        c2 = Conv<group=20, auto_pad="SAME_UPPER", strides=[2, 2]>(r1, w2, b2)
        s2 = Sigmoid(c2)  r2 = Mul(c2, s2)
        squeezed = GlobalAveragePool(r2)  c3 = Conv(squeezed, w3)  gate = HardSigmoid(c3)
        excited = Mul(r2, gate)
        c4 = Conv<group=2, dilations=[2, 1], pads=[2, 0, 2, 0]>(excited, w4)  r4 = LeakyRelu(c4)
        joined = Concat<axis=1>(r4, excited)
        pooled = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]>(joined)
        c5 = Conv(pooled, w5)  y = Softmax<axis=1>(c5)"""
    return of_arrays(nodes, (5, 18, 21), constants)


def upsampling_cnn():
    constants = weights(
        5, w1=(9, 2, 3, 3), w2=(9, 9, 3, 3), w3=(3, 18, 1, 1), gain=(9,), shift=(9,)
    )
    constants |= {"twice": f32([1, 1, 2, 2]), "sizes": [17, 31]}
    nodes = """
        c1 = Conv<pads=[1, 1, 1, 1]>(x, w1)  t1 = Tanh(c1)
        c2 = Conv<pads=[1, 1, 1, 1], strides=[2, 2]>(t1, w2)
        n2 = InstanceNormalization(c2, gain, shift)
        near = Resize<mode="nearest">(n2, , twice)  smooth = Resize<mode="linear">(n2, , twice)
        difference = Sub(near, smooth)  joined = Concat<axis=1>(difference, t1)
        c3 = Conv(joined, w3)
        y = Resize<mode="linear", axes=[2, 3], coordinate_transformation_mode="align_corners">(
            c3, , , sizes)"""
    return of_arrays(nodes, (2, 12, 10), constants, opset=19)


MASKS = {
    "added": "gap = Sub(one, real)  bias = Mul(gap, lowest)  masked = Add(scores, bias)",
    "infinite": "bias = Where(kept, zero, minus_infinity)  masked = Add(scores, bias)",
    "selected": "masked = Where(kept, scores, lowest)",
}


def bert(mask="added"):
    """One layer, with two heads. Rows have different lengths, and so do samples."""
    constants = weights(6, wq=(32, 32), wk=(32, 32), wv=(32, 32), wo=(32, 32), w1=(32, 80))
    constants |= weights(7, w2=(80, 32), bq=(32,), b1=(80,), shift=(32,), table=(50, 32))
    constants |= {"heads": [0, 0, 2, 16], "merged": [0, 0, 32], "axes": [1, 2]}
    constants |= {"gain": f32(np.linspace(0.5, 2, 32)), "minus_infinity": f32(-np.inf)}
    numbers = {"zero": 0, "one": 1, "half": 0.5, "root": 2**0.5, "four": 4, "lowest": -3.4e38}
    constants |= {name: f32(value) for name, value in numbers.items()}
    nodes = f"""
        e = Gather(table, ids)  h = LayerNormalization(e, gain, shift)
        q0 = MatMul(h, wq)  q1 = Add(q0, bq)  q2 = Reshape(q1, heads)
        q = Transpose<perm=[0, 2, 1, 3]>(q2)
        k0 = MatMul(h, wk)  k1 = Reshape(k0, heads)  k = Transpose<perm=[0, 2, 3, 1]>(k1)
        v0 = MatMul(h, wv)  v1 = Reshape(v0, heads)  v = Transpose<perm=[0, 2, 1, 3]>(v1)
        s = MatMul(q, k)  scores = Div(s, four)
        wide = Unsqueeze(mask, axes)  real = Cast<to=1>(wide)  kept = Cast<to=9>(wide)
        {MASKS[mask]}
        p = Softmax<axis=-1>(masked)  a0 = MatMul(p, v)  a1 = Transpose<perm=[0, 2, 1, 3]>(a0)
        a = Reshape(a1, merged)  o = MatMul(a, wo)  r = Add(o, h)
        n = LayerNormalization(r, gain, shift)
        f0 = MatMul(n, w1)  f1 = Add(f0, b1)
        g0 = Div(f1, root)  g1 = Erf(g0)  g2 = Add(g1, one)  g3 = Mul(f1, g2)  g = Mul(g3, half)
        f2 = MatMul(g, w2)  sum = Add(f2, n)  y = LayerNormalization(sum, gain, shift)"""
    tokens = (np.int64, ["batch", "tokens"])
    model = build(nodes, {"ids": tokens, "mask": tokens}, constants=constants, opset=17)

    def feed(seed, batch):
        generator, length = np.random.default_rng(seed), 13 + seed % 9
        kept = np.arange(length) < generator.integers(3, length + 1, (batch, 1))
        return {"ids": generator.integers(50, size=(batch, length)), "mask": np.int64(kept)}

    return Network(onnx.shape_inference.infer_shapes(model), feed)


def lstm():
    constants = weights(8, w1=(12, 32), w=(2, 64, 32), r=(2, 64, 16), w2=(32, 5), b2=(5,))
    constants |= {name: constants[name] * 4 for name in "wr"} | {"merged": [0, 0, 32]}
    nodes = """
        h = MatMul(x, w1)  steps = Transpose<perm=[1, 0, 2]>(h)
        states = LSTM<hidden_size=16, direction="bidirectional">(steps, w, r)
        t = Transpose<perm=[2, 0, 1, 3]>(states)  flat = Reshape(t, merged)
        z = MatMul(flat, w2)  y = Add(z, b2)"""
    return of_arrays(nodes, (9, 12), constants)


# Those that fixed point computes wholly.
INTEGER_NETWORKS = {
    network.__name__: network for network in (residual_cnn, mobile_cnn, upsampling_cnn, bert)
}
