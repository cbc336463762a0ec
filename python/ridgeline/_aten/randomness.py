"""Random numbers: a hash of each element's position and of two words from the generator."""

import math
from typing import Any

import torch

from ridgeline._aten.arithmetic import scaled
from ridgeline._aten.graph import Amount, Graph, Value, require
from ridgeline._aten.registry import lowers, of_floats, pointwise

ROW = 1024  # Positions are a column plus a row, so that neither table is long.


def mixed(word: Value) -> Value:
    """The finaliser of MurmurHash3, which is in the public domain."""

    def folded(x: Value, bits: int) -> Value:
        return x.graph.map("BitwiseXor", x, x.graph.map("BitShift", x, bits, direction="RIGHT"))

    return folded(folded(folded(word, 16) * 0x85EBCA6B, 13) * 0xC2B2AE35, 16)


def fractions(like: Value) -> Value:
    """Multiples of 2^-24 in [0, 1), in rows that have at least as many elements as `like`."""
    graph = like.graph
    count = like.then("Size", dtype=torch.int64, rank=0)
    rows = graph.count_to((count + (ROW - 1)) / ROW).unsqueeze(1).to(torch.uint32)
    positions = rows * ROW + graph.count_to(ROW).to(torch.uint32)
    bits = mixed(
        graph.map("BitwiseXor", mixed(positions + graph.random_word()), graph.random_word())
    )
    return (
        graph.map("BitShift", bits, 8, direction="RIGHT").to(torch.int32).to(torch.float32) * 2**-24
    )


def shaped(rows: Value, like: Value) -> Value:
    flat = rows.reshape([-1]).slice(0, 0, like.then("Size", dtype=torch.int64, rank=0))
    return flat.reshape([like.shape()], like.rank)


@lowers("uniform_", in_graphs=False, fixed=["from", "to"])
def uniform(graph: Graph, x: Value, low: float, high: float, _generator: Any) -> Value:
    require(x.dtype == torch.float32 and 0 <= high - low < 3e38)
    drawn = fractions(x) * (high - low) + low
    return shaped((drawn < high).choose(drawn, low), x)


@lowers("normal_", in_graphs=False, fixed=["std"])
def normal(graph: Graph, x: Value, mean: Any, deviation: float, _generator: Any) -> Value:
    require(x.dtype in (torch.float16, torch.bfloat16, torch.float32) and deviation >= 0)
    radius = ((1 - fractions(x)).map("Log") * -2).map("Sqrt")  # Box and Muller's transform.
    drawn = scaled(radius * (fractions(x) * (2 * math.pi)).map("Cos"), deviation) + mean
    return shaped(drawn.to(x.dtype), x)


@lowers("bernoulli_.float", in_graphs=False, fixed=["p"])
def bernoulli(graph: Graph, x: Value, chance: float, _generator: Any) -> Value:
    require(0 <= chance <= 1)
    return shaped((fractions(x) < chance).to(x.dtype), x)


@of_floats("native_dropout", in_graphs=False, fixed=["p"])
def dropout(graph: Graph, x: Value, chance: float, training: bool | None) -> tuple[Value, Value]:
    require(0 <= chance <= 1)
    chance = 0 if training is False else chance
    kept = shaped(fractions(x) >= chance, x)
    return dropout_backward(x, kept, 1 / (1 - chance) if chance < 1 else 0), kept


@pointwise("native_dropout_backward", types="floats")
def dropout_backward(gradient: Value, kept: Value, scale: Amount) -> Value:
    return gradient * kept.to(gradient.dtype) * scale
