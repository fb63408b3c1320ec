"""Finding near-duplicates: rows of one subject, such as copies or monthly snapshots of a customer.

A held-out row with a duplicate in training rewards memorising. Duplicates show in one of two ways:
they agree exactly in columns that would not agree by chance, or they lie far closer together than
the next rows do. Either way they must share their target, since otherwise there is nothing to
memorise. Ordinary neighbours thin out smoothly with distance, and are left alone.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loclin.kernels.local.forward import points
from loclin.kernels.local.neighbors import nearest
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned
from loclin.kernels.runtime.simd import padded
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import Factors, factors_of
from loclin.rows.encoded import Block

_FEWEST_ROWS = 100
_TARGET_RATIO = 0.4  # duplicates' targets differ by less than this share of what neighbours' do
_LEAST_SHARE = 0.05  # of the rows must repeat an earlier one
_MOST_COLUMNS, _STARTS, _PAIRS = 64, 3, 2000
_LOG_ODDS = 3.0  # against any other row agreeing with a key by chance
_AGREEMENT = 0.6  # a column that agrees this much beyond chance describes the subject
_PROBES, _MOST_SEARCHED, _NEIGHBORS = 192, 60_000, 48
_MOST_CENTERS = 2000  # each training row is compared with them all
_GAP = 6.0  # in smooth data gaps are exponential with mean 1, so one probe in twenty exceeds this
_LEAST_GAP_SHARE = 0.25
_WIDTH, _MOST_PROJECTED = 32, 2**16
_TRANSPOSED_ROWS = 1024  # at a time, so that they stay in the processor's cache

Marker = Callable[[Rows], np.ndarray]  # tells which rows belong to some chosen subjects


@dataclass(frozen=True)
class ExactDuplicates:
    factors: Factors
    columns: np.ndarray  # among the dense features, the factors, and last all sparse cells
    size: float  # the mean number of rows of a subject

    def subjects(self, rows: Rows) -> np.ndarray:
        """Return a hash for each row, which duplicates share."""
        return _hashed(_cells(self.factors, rows, self.columns))

    def marker(self, rows: Rows, share: float) -> Marker:
        """Choose a random share of these rows' subjects."""
        subjects = np.unique(self.subjects(rows))
        chosen = subjects[: math.ceil(share * len(subjects))]
        return lambda others: np.isin(self.subjects(others), chosen)


@dataclass(frozen=True)
class NearDuplicates:
    projection: np.ndarray
    radius: float
    size: float

    def subjects(self, rows: Rows) -> np.ndarray:
        z = points(self.projection, rows)
        near = nearest(z, z, min(_NEIGHBORS // 2, len(z)))
        is_duplicate = np.linalg.norm(z[near] - z[:, None], axis=2) < self.radius
        subjects = np.arange(len(z))
        for _ in range(3):  # the lowest number spreads through each group
            subjects = np.where(is_duplicate, subjects[near], subjects[:, None]).min(axis=1)
        return subjects

    def marker(self, rows: Rows, share: float) -> Marker:
        count = min(math.ceil(share * len(rows.dense) / self.size), _MOST_CENTERS)
        centers = points(self.projection, rows.slice(0, count))
        return lambda others: self.match(centers, others)[1]

    def match(self, centers: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's nearest centre, and whether the row is a near-duplicate of it."""
        z = points(self.projection, rows)
        near = nearest(z, centers, 1)[:, 0]
        return near, np.linalg.norm(z - centers[near], axis=1) < self.radius


Duplicates = ExactDuplicates | NearDuplicates


class _Probes(NamedTuple):
    """The first rows' neighbours, nearest first, in a projection of the encoded rows."""

    projection: np.ndarray
    neighbors: np.ndarray
    distances: np.ndarray


TargetDifference = Callable[[np.ndarray, np.ndarray], float]  # the mean over pairs of rows


def find_duplicates(sample: Block, encoder: Encoder) -> Duplicates | None:
    """Look for both kinds in a shuffled sample, and return the one with larger subjects."""
    if len(sample.targets) < _FEWEST_ROWS:
        return None

    def difference(first: np.ndarray, second: np.ndarray) -> float:
        gaps = sample.targets[first] - sample.targets[second]
        return float(np.mean(gaps != 0 if encoder.classes else np.abs(gaps)))

    probes = _probe(sample.rows, encoder.n_sparse)
    exact = _exact(sample.rows, factors_of(encoder), probes, difference)
    found: list[Duplicates] = [*exact, *_near(probes, difference)]
    return max(found, key=lambda duplicates: duplicates.size, default=None)


def _probe(rows: Rows, n_sparse: int) -> _Probes:
    n_dense, rng = rows.dense.shape[1], np.random.default_rng(0)
    width = min(padded(n_dense + n_sparse), _WIDTH)
    shape = min(n_dense + n_sparse, _MOST_PROJECTED), width
    projection = aligned(rng.standard_normal(shape, np.float32) / width**0.5)
    if n_dense <= width:
        projection[:n_dense] = np.eye(n_dense, width)
    z = points(projection, rows.slice(0, _MOST_SEARCHED))
    near = nearest(z[:_PROBES], z, _NEIGHBORS + 1)
    distances = np.linalg.norm(z[near] - z[:_PROBES, None], axis=2)
    distances[near == np.arange(len(near))[:, None]] = -1
    order = np.argsort(distances, axis=1)[:, 1:]
    return _Probes(projection, *(np.take_along_axis(each, order, 1) for each in (near, distances)))


def _near(probes: _Probes, difference: TargetDifference) -> Iterator[NearDuplicates]:
    """Look for a jump in the distances to each probe's neighbours.

    A gap is the log ratio of the volumes that reach two consecutive neighbours, times their rank.
    """
    projection, near, distances = probes
    is_apart = distances[:, 0] > 0  # exact copies say nothing of a radius
    if is_apart.mean() < _LEAST_GAP_SHARE:
        return
    logs, half = np.log(np.maximum(distances, 1e-30)), _NEIGHBORS // 2
    tripling = np.mean((logs[:, -1] - logs[:, _NEIGHBORS // 3 - 1])[is_apart])
    steps = np.diff(logs[:, : half + 1])
    gaps = np.log(3) / max(tripling, 0.02) * np.arange(1, half + 1) * steps
    rows = np.flatnonzero(is_apart & (gaps.max(axis=1) > _GAP))
    if len(rows) < _LEAST_GAP_SHARE * len(near):
        return
    last = steps[rows].argmax(axis=1)
    if difference(rows, near[rows, last]) < _TARGET_RATIO * difference(rows, near[rows, last + 1]):
        radius = float(np.exp(np.median(logs[rows, last] + logs[rows, last + 1]) / 2))
        yield NearDuplicates(
            projection, radius, 1 / np.mean(1 / (1 + (distances < radius).sum(axis=1)))
        )


def _exact(
    rows: Rows, factors: Factors, probes: _Probes, difference: TargetDifference
) -> Iterator[ExactDuplicates]:
    """Try as a key all the columns together, and then each of the most varied ones."""
    n_rows, every = len(rows.dense), np.arange(rows.dense.shape[1] + factors.count + 1)
    head = rows.slice(0, int(np.clip(2**18 // len(every), _FEWEST_ROWS, 1000)))
    chances = _chances(_cells(factors, head, every))
    varied = np.argsort(chances, kind="stable")[:_MOST_COLUMNS]
    # Where the sparse cells are factors, their sum would count twice as evidence.
    varied = np.sort(varied[(chances[varied] < 1) & ((varied < every[-1]) | (not factors.count))])
    cells, chances = _cells(factors, rows, varied), chances[varied]
    repeating = (j for j in np.argsort(chances, kind="stable") if _repeats(_hashed(cells[[j]])))
    singles = [[int(j)] for j in itertools.islice(repeating, _STARTS)]
    for start in (list(range(len(varied))), *singles):
        if (key := _identifying(cells, chances, start)) is None:
            continue
        keys = _hashed(cells[key])
        first, second = _pairs(keys)
        is_other = keys[probes.neighbors] != keys[: len(probes.neighbors), None]
        at, rank = np.nonzero(is_other & (is_other.cumsum(axis=1) <= 3))
        others = probes.neighbors[at, rank]
        if len(at) and difference(first, second) < _TARGET_RATIO * difference(at, others):
            yield ExactDuplicates(factors, varied[np.sort(key)], n_rows / (n_rows - len(first)))


def _identifying(cells: np.ndarray, chances: np.ndarray, key: list[int]) -> list[int] | None:
    """Add the columns that agree where the key does, until chance cannot explain its repeats."""
    keys, needed = _hashed(cells[key]), np.log(cells.shape[1]) + _LOG_ODDS
    while key and (pairs := _repeats(keys)):
        first, second = (rows[:: len(rows) // _PAIRS + 1] for rows in pairs)
        excess = ((cells[:, first] == cells[:, second]).mean(axis=1) - chances) / (1 - chances)
        excess[key] = -1
        if -np.log(chances[key]).sum() >= needed and excess.max() < _AGREEMENT:
            return key
        if excess.max() <= 0:
            break
        added = np.flatnonzero(excess >= _AGREEMENT * excess.max()).tolist()
        key, keys = key + added, _hashed(cells[added], keys)
    return None


def _repeats(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    pairs = _pairs(keys)
    return pairs if len(pairs[0]) >= _LEAST_SHARE * len(keys) else None


def _cells(factors: Factors, rows: Rows, columns: np.ndarray) -> np.ndarray:
    """Return the bits of some columns' values, as uint32 (columns, rows)."""
    n_dense, (_, indptr, indices, values) = rows.dense.shape[1], rows
    entries = slice(indptr[0], indptr[-1])
    mixed = (indices[entries].view(np.uint32) + 1) * (values[entries].view(np.uint32) | 1)
    sums = np.append(np.uint32(0), np.cumsum(mixed * mixed >> 3, dtype=np.uint32))
    others = np.vstack([factors.levels(rows).view(np.uint32), np.diff(sums[indptr - indptr[0]])])
    dense, picked = rows.dense.view(np.uint32), columns[columns < n_dense]
    cells = np.empty((len(columns), len(dense)), np.uint32)
    cells[len(picked) :] = others[columns[columns >= n_dense] - n_dense]
    for start in range(0, len(dense), _TRANSPOSED_ROWS):
        stretch = slice(start, start + _TRANSPOSED_ROWS)
        cells[: len(picked), stretch] = dense[stretch].T[picked]
    return cells


def _hashed(cells: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    keys = np.zeros(cells.shape[1], np.uint64) if start is None else start.copy()
    for column in cells:
        keys += column
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def _pairs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that repeat an earlier row's key, and those earlier rows."""
    places = np.uint64(2 ** len(keys).bit_length() - 1)
    packed = np.sort(keys & ~places | np.arange(len(keys), dtype=np.uint64))
    at, rows = np.flatnonzero(packed[1:] ^ packed[:-1] <= places), (packed & places).astype(np.intp)
    return rows[at + 1], rows[at]


def _chances(cells: np.ndarray) -> np.ndarray:
    """Return, for each column, the chance that two rows agree in it."""
    ordered, n_rows = np.sort(cells), cells.shape[1]
    places = np.arange(1, n_rows, dtype=np.int32)
    run_starts = np.maximum.accumulate(places * (ordered[:, 1:] != ordered[:, :-1]), axis=1)
    return (2 * (places - run_starts).sum(axis=1) + 1) / (n_rows * (n_rows - 1) + 1)
