"""Cells kept in memory or on disk, and read back in shuffled order.

Each row gets a rank, a seeded hash of its position in the input, and the shuffle is the order of
the ranks. Rows are stored in chunks sorted by rank, so a range of ranks is one slice of each
chunk. The order depends neither on where the chunks end nor on which of them are on disk.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from loclin.dataset.budget import Budget, size_of
from loclin.dataset.bundle import Bundle, bundles_of
from loclin.dataset.spill import SpillFile
from loclin.errors import ResourceError, hint
from loclin.pool import ordered_map
from loclin.rows.keyed import Cells, sample_columns, widened
from loclin.rows.select import Record, join_rows, map_fields, slice_rows, take_rows

RANKS = 2**32
_CHUNK_BYTES = 4 * 2**20
_PIECE_BYTES = 6 * 2**20  # of the rows that are joined to be encoded at once
_MOST_FILES = 8  # only one thread at a time can use a file
_FENCE = 512  # one in this many ranks of a chunk on disk stays in memory, as an index

Ranges = list[tuple[int, int]]  # of ranks, each from the first up to the second
Selection = tuple[Cells, np.ndarray]  # some cells, and which of their rows


class RankedChunk(NamedTuple):
    cells: Cells
    ranks: np.ndarray  # uint32, ascending
    rows: np.ndarray | None  # the row that has each rank; None if the cells are in that order

    def sorted(self) -> "RankedChunk":
        cells = self.cells if self.rows is None else take_rows(self.cells, self.rows)
        return RankedChunk(cells, self.ranks, None)

    def within(self, low: int, high: int) -> "RankedChunk":
        """Return the rows whose rank is from low up to high."""
        start, stop = _count_below(self.ranks, low), _count_below(self.ranks, high)
        if self.rows is None:
            return RankedChunk(slice_rows(self.cells, start, stop), self.ranks[start:stop], None)
        return RankedChunk(self.cells, self.ranks[start:stop], self.rows[start:stop])


def chunk_of(cells: Cells, first_row: int, seed: int | None) -> RankedChunk:
    """Rank consecutive rows of the input. With no seed they keep their order."""
    positions = np.arange(first_row, first_row + len(cells.numbers), dtype=np.uint64)
    if seed is None:
        if first_row + len(positions) > RANKS:
            raise ResourceError(f"Without shuffling, the limit is {RANKS:,} rows.")
        return RankedChunk(cells, positions.astype(np.uint32), None)
    # The output function of the SplitMix64 generator.
    positions += np.uint64(seed * 0xD1342543DE82EF95 % 2**64)
    positions *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        positions ^= positions >> np.uint64(shift)
        positions *= np.uint64(factor)
    return RankedChunk(cells, *sort_ranks(positions >> np.uint64(32)))


def merge_chunks(chunks: Sequence[RankedChunk]) -> RankedChunk:
    """Merge into one sorted chunk. Rows of equal rank stay in the chunks' order."""
    ranks, order = sort_ranks(np.concatenate([chunk.ranks for chunk in chunks]))
    return RankedChunk(join_rows([chunk.sorted().cells for chunk in chunks]), ranks, order).sorted()


def sort_ranks(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted ranks and their stable order. Packed pairs sort faster than argsort."""
    packed = ranks.astype(np.uint64, copy=False) << np.uint64(32)
    packed |= np.arange(len(ranks), dtype=np.uint64)
    packed.sort()
    return (packed >> np.uint64(32)).astype(np.uint32), packed.view(np.int64) & (RANKS - 1)


class Store:
    """Chunks in input order. Reading is thread-safe."""

    def __init__(self, folder: str | None, budget: Budget) -> None:
        self.folder = folder or tempfile.gettempdir()
        self.budget = budget
        self.resident_bytes = 0  # bytes required of the budget for the resident chunks
        self.resident: list[RankedChunk] = []
        self._bundles: list[Bundle] = []  # of the resident chunks, once they are read
        self._runs: list[_Run] = []
        self._files: list[SpillFile] = []
        if folder and not os.path.isdir(folder):
            raise ResourceError(f"The temporary folder {folder} does not exist.")

    @property
    def spilled_bytes(self) -> int:
        return sum(file.size for file in self._files)

    def add(self, chunk: RankedChunk, size: int, threads: int) -> None:
        """Add a chunk of `size` bytes. It is spilled at once if the budget has no room for it."""
        self.resident.append(chunk)
        self._bundles = []
        if size > self.budget.spare:
            self.spill(threads)
        else:
            self.budget.require(size, "the rows")
            self.resident_bytes += size

    def check_room(self, share: float) -> None:
        """Refuse if the disk is too small, given the share of the input that is on it."""
        size = self.spilled_bytes / share
        free = shutil.disk_usage(self.folder).free + self.spilled_bytes
        if size > free:
            raise ResourceError(
                f"The rows do not fit in memory, and need about {size / 10**6:,.0f} MB of disk, "
                f"but {self.folder} has {free / 10**6:,.0f} MB free. "
                + hint("Try another --temp-dir.")
            )

    def spill(self, threads: int, size: float = np.inf) -> None:
        """Merge the resident chunks, or the first `size` bytes of them, into a run on disk."""
        count = int(np.cumsum([*map(size_of, self.resident)]).searchsorted(size)) + 1
        chunks = [chunk for chunk in self.resident[:count] if len(chunk.ranks)]
        if chunks:
            while len(self._files) < min(threads, _MOST_FILES):
                self._files.append(SpillFile(self.folder))
            low = min(int(chunk.ranks[0]) for chunk in chunks)
            high = max(int(chunk.ranks[-1]) for chunk in chunks) + 1
            bounds = np.unique(even_bounds(low, high, 1 + size_of(chunks) // _CHUNK_BYTES))
            bundles = bundles_of(chunks)

            def write(index: int) -> _DiskChunk | None:
                low, high = bounds[index : index + 2]
                found = [bundle.read(low, high, _PIECE_BYTES) for bundle in bundles]
                if not (parts := [part for _, parts in found for part in parts]):
                    return None
                ranks, order = sort_ranks(np.concatenate([ranks for ranks, _ in found]))
                file = self._files[index % len(self._files)]
                return _DiskChunk(file, take_rows(join_rows(parts), order), ranks)

            written = list(ordered_map(write, range(len(bounds) - 1), threads))
            self._runs.append(_Run(bounds, written))
        self.resident, self._bundles = self.resident[count:], []
        kept = min(size_of(self.resident), self.resident_bytes)
        self.budget.release(self.resident_bytes - kept)
        self.resident_bytes = kept

    def write(self, record: Record, index: int) -> Record:
        """Return a copy whose arrays are on disk. Some rows must have been spilled before."""
        return _written(self._files[index % len(self._files)], record)

    def read(self, low: int, high: int) -> tuple[np.ndarray, Iterator[Selection]]:
        """Return the ranks from low up to high, unsorted, and an iterator of their rows."""
        on_disk = [
            (chunk, *chunk.find(low, high)) for run in self._runs for chunk in run.within(low, high)
        ]
        bundles = self._bundles = self._bundles or bundles_of(self.resident)
        resident = [bundle.read(low, high, _PIECE_BYTES) for bundle in bundles]

        def parts() -> Iterator[Cells]:
            for chunk, start, ranks in on_disk:
                if len(ranks):
                    yield slice_rows(chunk.cells, start, start + len(ranks))
            for _, cells in resident:
                yield from cells

        ranks = [found[2] for found in on_disk] + [found[0] for found in resident]
        pieces = ((widened(cells), np.arange(len(cells.numbers))) for cells in _joined(parts()))
        return np.concatenate([np.empty(0, np.uint32), *ranks]), pieces

    def sample(self, ranges: Ranges, keys: np.ndarray) -> np.ndarray:
        """Return some numeric columns and then the target, of the rows in the ranges."""
        pieces = (piece for low, high in ranges for piece in self.read(low, high)[1])
        return np.concatenate([sample_columns(*piece, keys) for piece in pieces])

    def close(self) -> None:
        self.resident, self._bundles = [], []
        for file in self._files:
            file.close()


def _joined(parts: Iterator[Cells]) -> Iterator[Cells]:
    """Join small parts into larger ones, since each has a fixed cost."""
    waiting: list[Cells] = []
    size = 0
    for part in parts:
        if waiting and size + size_of(part) > _PIECE_BYTES:
            yield join_rows(waiting)
            waiting, size = [], 0
        waiting.append(part)
        size += size_of(part)
    if waiting:
        yield join_rows(waiting)


def _written(file: SpillFile, record: Record) -> Record:
    return map_fields(file.write, lambda ragged: map(file.write, ragged), record)


def even_bounds(low: int, high: int, count: int) -> np.ndarray:
    return np.array([low + (high - low) * index // count for index in range(count + 1)])


def _count_below(ranks: np.ndarray, bound: int) -> int:
    # A bound of another type would have NumPy convert the whole array.
    return int(ranks.searchsorted(np.uint32(bound))) if bound < RANKS else len(ranks)


class _DiskChunk:
    def __init__(self, file: SpillFile, cells: Cells, ranks: np.ndarray) -> None:
        if cells.sparse and cells.sparse.indptr[-1] < 2**31:
            indptr = cells.sparse.indptr.astype(np.int32)
            cells = cells._replace(sparse=cells.sparse._replace(indptr=indptr))
        self.cells = _written(file, cells)
        self._ranks, self._fences = file.write(ranks), ranks[::_FENCE].copy()

    def find(self, low: int, high: int) -> tuple[int, np.ndarray]:
        """Return the first row whose rank is in the range, and the ranks of all that are."""
        first = max(_count_below(self._fences, low) - 1, 0) * _FENCE
        ranks = self._ranks[first : _count_below(self._fences, high) * _FENCE]
        start = _count_below(ranks, low)
        return first + start, ranks[start : _count_below(ranks, high)]


class _Run(NamedTuple):
    bounds: np.ndarray  # chunk i has the ranks from bounds[i] up to bounds[i + 1]
    chunks: list[_DiskChunk | None]

    def within(self, low: int, high: int) -> list[_DiskChunk]:
        first = max(int(self.bounds.searchsorted(low, "right")) - 1, 0)
        return [chunk for chunk in self.chunks[first : self.bounds.searchsorted(high)] if chunk]
