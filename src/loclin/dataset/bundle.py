"""Gathering the rows of many chunks in a few kernel calls.

A shuffled block has a few rows of every chunk. Python calls for each pair of them would grow with
the square of the rows, and hold the GIL; so kernels are given the chunks' addresses.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from loclin.kernels.encode.packing import copy_from, count_below
from loclin.rows.keyed import Cells
from loclin.rows.ragged import SparseCells

Ranked = tuple[Cells, np.ndarray, np.ndarray | None]  # as a RankedChunk


class _Arrays:
    """Arrays of one type and shape of row. It keeps them alive, so their addresses hold."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays = [np.ascontiguousarray(array) for array in arrays]
        self.addresses = np.array([array.ctypes.data for array in self._arrays], np.int64)
        self.lengths = np.array([len(array) for array in arrays], np.int64)
        self._dtype, self._shape = arrays[0].dtype, arrays[0].shape[1:]
        self._row_bytes = self._dtype.itemsize * math.prod(self._shape)
        self.size = self._row_bytes * int(self.lengths.sum())

    def gather(self, which: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Copy, for each i in turn, counts[i] rows of array which[i], from row starts[i] on."""
        result = np.empty((counts.sum(), *self._shape), self._dtype)
        if result.size:
            view = result.reshape(-1).view(np.uint8)
            copy_from(self.addresses, which, starts, counts, self._row_bytes, view)
        return result


class _Ragged:
    def __init__(self, parts: Sequence[SparseCells]) -> None:
        self._indptr, *self._entries = map(_Arrays, zip(*parts, strict=True))
        self.size = sum(arrays.size for arrays in (self._indptr, *self._entries))

    def gather(self, which: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> SparseCells:
        lows, highs = (self._indptr.gather(which, starts + step, counts) for step in (0, 1))
        indptr, ends = np.zeros(len(lows) + 1, np.int64), np.cumsum(counts)
        np.cumsum(highs - lows, out=indptr[1:])
        firsts = lows[ends - counts].astype(np.int64, copy=False)
        sizes = highs[ends - 1] - firsts
        return SparseCells(indptr, *(each.gather(which, firsts, sizes) for each in self._entries))


class Bundle:
    """Consecutive chunks whose arrays have the same types."""

    def __init__(self, chunks: Sequence[Ranked]) -> None:
        cells, ranks, rows = zip(*chunks, strict=True)
        self._ranks, self._rows = _Arrays(ranks), _gatherer(rows)
        self._fields = [*map(_gatherer, zip(*cells, strict=True))]
        size = sum(field.size for field in self._fields if field)
        self._row_bytes = size / max(self._ranks.lengths.sum(), 1)

    def read(self, low: int, high: int, most_bytes: int) -> tuple[np.ndarray, Iterator[Cells]]:
        """Return the ranks from low up to high, chunk by chunk, and an iterator of their rows."""
        starts, stops = np.empty((2, len(self._ranks.lengths)), np.int64)
        for bound, found in ((low, starts), (high, stops)):
            count_below(self._ranks.addresses, self._ranks.lengths, int(bound), found)
        which = np.flatnonzero(stops > starts)
        slices = np.stack([which, starts[which], (stops - starts)[which]])
        parts = np.cumsum(slices[2]) * self._row_bytes // most_bytes
        batches = np.split(slices, np.flatnonzero(np.diff(parts)) + 1, axis=1)
        cells = (self._gather(*batch) for batch in batches if batch.size)
        return self._ranks.gather(*slices), cells

    def _gather(self, which: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> Cells:
        if self._rows:
            starts = self._rows.gather(which, starts, counts)
            which, counts = np.repeat(which, counts), np.ones(len(starts), np.int64)
        fields: list[Any] = [each and each.gather(which, starts, counts) for each in self._fields]
        return Cells(*fields)


def bundles_of(chunks: Sequence[Ranked]) -> list[Bundle]:
    return [Bundle(list(alike)) for _, alike in groupby(chunks, _types_of)]


def _gatherer(parts: Sequence[Any]) -> Any:
    if parts[0] is None:
        return None
    return _Ragged(parts) if isinstance(parts[0], SparseCells) else _Arrays(parts)


def _types_of(item: Any) -> Any:
    if isinstance(item, tuple):
        return [*map(_types_of, item)]
    return None if item is None else (item.dtype.str, item.shape[1:])
