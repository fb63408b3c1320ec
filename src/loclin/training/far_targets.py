"""Finding a few targets that lie far from all others, such as huge claims or a best seller.

Where the columns single their rows out, they are learned like any other. Otherwise they would
bend the model around themselves, and capping.py fits around them.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from loclin.backends.threads import partitions
from loclin.dataset.dataset import Dataset
from loclin.errors import Concern, hint
from loclin.losses.losses import Loss
from loclin.model_selection.enrichment import are_singled_out
from loclin.preprocessing.placeholders import is_nines
from loclin.rows.encoded import Block
from loclin.rows.select import join_rows, take_rows

_SAMPLE_ROWS = 10_000
_MOST_FAR, _MOST_FAR_SHARE = 2000, 0.05  # more rows than this are a part of the distribution
_TAIL, _FEWEST_IN_TAIL = 32, 4  # values below a gap, that show how long the tail is
_LEAST_RATIO, _SURE_RATIO = 4, 100  # of the distances from the median on the two sides of a gap
_UNLIKELY = 8  # an honest gap is so many times the usual one about once in 3,000 tails
_REACH = 1.5  # the cap, in distances of the farthest ordinary target from the median
_LEAST_VARIANCE = 0.1  # far rows that add less than this share of the others' bend nothing
_LEVERAGE, _STEEPEST = 10, 4  # a column's distance and its slope, in the others' deviations
_PLACEHOLDER_ROWS, _PLACEHOLDER_GAP = 3, 5  # the gap is in ranges of the other targets
_HUBER = hint("--loss huber", 'loss="huber"')


class Line(NamedTuple):
    """A dense feature in which the far rows lie far out too, and the slope that reaches them."""

    feature: int
    slope: float


class FarTargets(NamedTuple):
    bounds: tuple[float, float] = (-np.inf, np.inf)  # on encoded targets that nothing predicts
    line: Line | None = None
    notes: tuple[str, ...] = ()


def find_far_targets(dataset: Dataset, loss: Loss) -> FarTargets:
    if dataset.encoder.classes:
        return FarTargets()
    target, sample = dataset.encoder.target, dataset.sample(_SAMPLE_ROWS)
    values, median = _values_and_median(dataset, sample)
    # The values hold a whole tail, and a sample of the far rows that did not fit in it.
    n_listed = len(dataset.target_tails) / 2 + _MOST_FAR * len(sample.targets) / dataset.n_rows
    most = max(1, int(min(_MOST_FAR_SHARE * len(values), n_listed)))
    low, high = (
        [median + sign * _REACH * reach for reach in reaches_below_gaps(distances, most)]
        for sign, distances in ((-1, median - values), (1, values - median))
    )
    bounds, line, notes = [-np.inf, np.inf], None, []
    for side, (sign, limits, opposite) in enumerate([(-1, low, high), (1, high, low)]):
        for limit in limits:
            bound, *across = (np.array([limit, *opposite[:1]]) - target.center) / target.scale
            far = partitions(dataset).reduce(partial(_beyond, sign, bound), _joined)
            others = _beyond(-sign, bound, _beyond(sign, across[0], sample) if across else sample)
            if not _can_bend(far, others, dataset.n_rows, loss):
                continue
            if found := _line_through(far, others, dataset.signs[:, 0]):
                line = found
                break
            if not are_singled_out(far.rows, others.rows):
                bounds[side] = bound
                notes.append(_far_note(len(far.targets), sign, limit, dataset))
                break
    named = _placeholder_notes(values, loss) or (() if loss.has_bounded_gradient else tuple(notes))
    return FarTargets((bounds[0], bounds[1]), line, named)


def _values_and_median(dataset: Dataset, sample: Block) -> tuple[np.ndarray, float]:
    """Return the exact tails with the sampled targets between them, sorted and in the user's units.

    A wild target may leave the encoded ones too little precision to show the others' spread.
    """
    target, tails = dataset.encoder.target, dataset.target_tails
    sampled = sample.targets.astype(np.float64) * target.scale + target.center
    inner = tails[[(len(tails) - 1) // 2, len(tails) // 2]]
    low, high = ((inner - target.center) / target.scale).astype(np.float32)
    values = np.append(tails, sampled[(low < sample.targets) & (sample.targets < high)])
    # A value that fills a tail may have many more rows.
    pairs = zip(inner, (low, high), strict=True)
    ties = [np.sum(sample.targets == coded) - np.sum(tails == value) for value, coded in pairs]
    values = np.append(values, np.repeat(inner, np.maximum(ties, 0)))
    return np.sort(values), float(np.clip(np.median(sampled), *inner))


def reaches_below_gaps(distances: np.ndarray, most: int) -> list[float]:
    """Return the distance below each gap that its tail cannot explain, the innermost first.

    In a power-law tail, the i-th gap between logarithms, times i, is exponential with one mean
    (Hill's estimator). Lighter tails have smaller gaps, so the test errs toward finding none.
    """
    length = int(np.clip(np.sum(distances > 0) // 4, _TAIL // 4, _TAIL))
    logs = np.log(np.sort(distances[distances > 0])[::-1][: most + length + 1])
    gaps, reaches, inner = -np.diff(logs), [], len(logs)
    for count in np.flatnonzero(gaps[:most] > np.log(_LEAST_RATIO))[::-1] + 1:
        below = gaps[count : min(count + length, inner)]
        if len(below) >= max(_FEWEST_IN_TAIL, min(count, length)):
            usual = np.mean(below * np.arange(1, len(below) + 1))
            if gaps[count - 1] > min(_UNLIKELY * usual, np.log(_SURE_RATIO)):
                reaches.append(float(np.exp(logs[count])))
                inner = count - 1  # far rows have a tail of their own
    return reaches


def _beyond(sign: int, bound: float, block: Block) -> Block:
    return take_rows(block, np.flatnonzero(sign * block.targets > sign * bound))


def _joined(first: Block, second: Block) -> Block:
    return join_rows([first, second])


def _can_bend(far: Block, others: Block, n_rows: int, loss: Loss) -> bool:
    """Tell whether the far rows add much to the variance of the total. `others` is a sample."""
    if not (len(others.targets) and 0 < len(far.targets) <= loss.outlying_share * n_rows):
        return False
    center = others.targets.mean(dtype=np.float64)
    far_squares, squares = (
        np.square(loss.total_weights(each) * (each.targets - center)) for each in (far, others)
    )
    return bool(far_squares.sum() > _LEAST_VARIANCE * n_rows * squares.mean())


def _line_through(far: Block, others: Block, constrained: np.ndarray) -> Line | None:
    """Find a column that explains the far targets, at a slope that the other rows could have."""
    dense = others.rows.dense
    offsets, deviations = far.rows.dense - dense.mean(0, np.float64), dense.std(0, np.float64)
    excess = far.targets - others.targets.mean(dtype=np.float64)
    squares = np.square(offsets).sum(axis=0) + 1e-30
    slopes = excess @ offsets / squares
    explained = slopes**2 * squares / (excess @ excess)
    explained *= squares > len(excess) * np.square(_LEVERAGE * deviations)
    explained *= np.abs(slopes) * deviations < _STEEPEST * others.targets.std(dtype=np.float64)
    explained[constrained] = 0  # what a line leaves of a monotone effect need not be monotone
    if explained.max(initial=0) < 0.5:
        return None
    return Line(best := int(explained.argmax()), float(slopes[best]))


def _far_note(count: int, sign: int, limit: float, dataset: Dataset) -> Concern:
    """Give a rounded limit and no row's own value, since the model file keeps the notes."""
    rows, side = "1 row" if count == 1 else f"{count:,} rows", "above" if sign > 0 else "below"
    is_rate, rounded = bool(dataset.encoder.schema.exposure), float(f"{limit:.3g}")
    note = (
        f"The target{' per exposure' * is_rate} is {side} {rounded:,.12g} in {rows}, far from all "
        "others, and no column predicts that. Far values count in full toward the total, so they "
        "shift all predictions. If they are errors, correct them"
    )
    advice = "" if is_rate else " or use " + _HUBER
    return Concern(note + advice + hint("; if they mark gaps, pass them as --missing") + ".")


def _placeholder_notes(values: np.ndarray, loss: Loss) -> tuple[str, ...]:
    """Name a least or greatest target that is all nines, recurs, and stands apart."""
    for value in filter(is_nines, values[[0, -1]].tolist()):
        others = values[values != value]
        if not 0 < len(others) <= len(values) - _PLACEHOLDER_ROWS:
            continue
        gap, span = np.abs(others - value).min(), np.ptp(others)
        if value < 0 <= others[0] or gap > span * (1 if value < 0 else _PLACEHOLDER_GAP) > 0:
            note = (
                f"The target is {value:.12g} in several rows, apart from all others, and is "
                "learned as it is. If that marks a gap, pass "
            ) + hint(f"--missing={value:.12g}", f'missing=["{value:.12g}"]')
            if not loss.has_bounded_gradient:
                note += ". To let far values count less, use " + _HUBER
            return (Concern(note + "."),)
    return ()
