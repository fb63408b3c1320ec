"""The characters of strings. ONNX cannot index a string, but it can join strings and sort them.

So the next character is the last of a sorted alphabet that, joined to those found so far, does not
sort after the whole string.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

MOST_CHARACTERS = 1000  # of a string; the search takes time with the square of its length
FOREIGN = "\U0010ffff"  # found last in a string that has a character outside the alphabet
_COMMON = 12, 12  # branches at each level of a first search, which covers ASCII
_BRANCHES = 16


@functools.cache
def usual_characters() -> frozenset[str]:
    """Return Unicode's basic plane without its private use area, and emoji."""
    spans = range(0xD800), range(0xF900, 0x10000), range(0x1F000, 0x1FB00)
    return frozenset(chr(code) for span in spans for code in span)


@functools.cache
def whitespace() -> str:
    """Return the characters that Arrow trims from a cell's ends."""
    spaces = sorted(filter(str.isspace, usual_characters()))
    trimmed = pc.utf8_trim_whitespace(pa.array(spaces)).to_pylist()
    return "".join(space for space, rest in zip(spaces, trimmed, strict=True) if not rest)


def matches(g: Graph, texts: Value, pattern: str) -> Value:
    """Tell which strings match an RE2 pattern in full, once trimmed."""
    return g.RegexFullMatch(texts, pattern=f"[{whitespace()}]*(?:{pattern})[{whitespace()}]*")


def escaped(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)


def utf8(letter: str) -> bytes:
    """Encode a letter. NUL and FOREIGN get a byte that no text has, so that they match nothing."""
    return b"\xff" if letter in ("\0", FOREIGN) else letter.encode()


def alphabet_of(characters: Iterable[str]) -> list[str]:
    """Sort the characters together with ASCII. Number 0 is no character, as past a text's end."""
    return sorted({"", *map(chr, range(128)), *characters, FOREIGN})


def characters(g: Graph, texts: Value, alphabet: list[str]) -> Value:
    """Split strings (texts,) into their characters' numbers in the alphabet: (texts, longest)."""
    letters, last = g.value(np.array(alphabet, object)), len(alphabet) - 1
    zeros = g.zeros(g.Shape(texts), np.int64)

    def search(wholes: Value, starts: Value, levels: Sequence[int]) -> Value:
        found, stride = g.value([[0]]), math.prod(levels)
        for branches in levels:
            stride //= branches
            tried = g.Min(found + np.arange(1, branches) * stride, last)
            both = g.join([wholes, g.StringConcat(starts, g.Gather(letters, tried))])
            ranks = g.Reshape(g.several(3, "Unique", both)[2], g.Shape(both))
            n_passed = (ranks <= ranks.take([0])).count(1, keepdims=True) - 1
            found = found + n_passed * stride
        return g.Min(found, last)

    def step(_: Value, places: Value, wholes: Value, starts: Value) -> list[Value]:
        found = search(wholes, starts, _COMMON)
        if last >= (n_common := math.prod(_COMMON)):
            levels = [_BRANCHES] * math.ceil(math.log(last + 1, _BRANCHES))
            found = g.if_any(found >= n_common - 1, lambda: search(wholes, starts, levels), found)
        starts = g.StringConcat(starts, g.Gather(letters, found))
        has_more = (~starts.equals(wholes) & (found < last)).reshape(-1)
        left = [g.Compress(each, has_more, axis=0) for each in (places, wholes, starts)]
        return [has_more.count() > 0, *left, g.ScatterElements(zeros, places, found.reshape(-1))]

    places = g.Range(0, g.Size(texts), 1), np.int64
    starts = g.Gather(letters, zeros).unsqueeze(1), object
    carried = [places, (texts.unsqueeze(1), object), starts]
    return g.Transpose(g.loop(MOST_CHARACTERS, step, carried, [np.int64])[-1], perm=[1, 0])


def is_in(g: Graph, numbers: Value, alphabet: list[str], chosen: Iterable[str]) -> Value:
    return g.look_up(numbers, dict.fromkeys(map(alphabet.index, chosen), 1), 0) > 0


def trimmed(g: Graph, numbers: Value, alphabet: list[str]) -> Value:
    """Tell which characters of each row are left once its ends lose their whitespace."""
    is_solid = ~is_in(g, numbers, alphabet, ["", *whitespace()])
    return (is_solid.running_count() > 0) & (is_solid.running_count(reverse=True) > 0)


def joined(g: Graph, numbers: Value, alphabet: list[str]) -> Value:
    """Join each row's characters into a string."""
    letters = g.Gather(np.array(alphabet, object), numbers)

    def step(at: Value, texts: Value) -> list[Value | bool]:
        return [True, g.StringConcat(texts, letters.take(at))]

    first = g.Gather(np.array([""], object), g.zeros(g.Shape(numbers, end=1), np.int64))
    return g.loop(g.Shape(numbers).take(1, 0), step, [(first, object)])[0]


def spelled(g: Graph, numbers: Value, units: Sequence[Sequence[int]], bits: int) -> Value:
    """Join each row's units[numbers], such as its bytes, into (rows, units) padded with 0."""
    longest, per_number, parts = max(map(len, units)), 63 // bits, []
    for start in range(0, longest, per_number):
        packed = [
            functools.reduce(lambda sofar, unit: sofar << bits | unit, own, 0)
            for own in (each[start : start + per_number] for each in units)
        ]
        places = 1 << bits * np.arange(min(per_number, longest - start))[::-1]
        found = g.Gather(_by_steps(g, np.array(packed)), numbers)
        parts.append(found.unsqueeze(2) // places % 2**bits)
    spread = g.join(parts, axis=2).reshape(0, -1)
    is_unit = spread > 0
    kept = g.Where(is_unit, is_unit.running_count(), 0)  # the gaps all go to place 0
    shape = g.join([g.Shape(spread, end=1), g.ReduceMax(kept).reshape(1) + 1], axis=0)
    return g.ScatterElements(g.zeros(shape, np.int64), kept, spread, axis=1, reduction="add")


def shifted(g: Graph, values: Value, by: int) -> Value:
    """Shift values along each row, as int64 padded with 0."""
    filled = g.Pad(values.cast(np.int64), [0, max(by, 0), 0, max(-by, 0)])
    return g.Slice(filled, [max(-by, 0)], [-by if by > 0 else 2**62], [1])


def _by_steps(g: Graph, values: np.ndarray) -> Value:
    """Store a constant that mostly rises by the same step as only its other steps."""
    steps = np.diff(values, prepend=0)
    usual = int(np.sort(steps)[len(steps) // 2])
    others = {int(at): int(steps[at]) for at in np.flatnonzero(steps != usual)}
    return g.CumSum(g.look_up(g.Range(0, len(values), 1), others, usual), 0)
