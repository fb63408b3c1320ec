"""The hash of `kernels.encode.features.hash_strings`, in int64 whose products wrap round."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from loclin.kernels.encode.features import FNV_PRIME, FNV_START, HASH_BITS, MIXER

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

START, PRIME, _MIXER = np.array([FNV_START, FNV_PRIME, MIXER], np.uint64).view(np.int64)


def hashed(g: Graph, encoded: Value) -> Value:
    """Hash rows of bytes, in which 0 is no byte."""
    factors = g.Where(encoded > 0, PRIME, 1)

    def step(at: Value, state: Value) -> list[Value | bool]:
        return [True, g.BitwiseXor(state, encoded.take(at)) * factors.take(at)]

    first = g.Expand(START, g.Shape(encoded, end=1))
    return finished(g, *g.loop(g.Shape(encoded).take(1, 0), step, [(first, np.int64)]))


def finished(g: Graph, states: Value) -> Value:
    """Mix the hashes' states, and cut them to the bits that a key has."""

    def right(values: Value, bits: int) -> Value:
        return g.BitShift(values.cast(np.uint64), np.uint64(bits), direction="RIGHT").cast(np.int64)

    return right(g.BitwiseXor(states, right(states, 32)) * _MIXER, 64 - HASH_BITS)
