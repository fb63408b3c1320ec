"""Choosing the best of some candidates for a context, and exploring where little is known."""

from collections.abc import Mapping, Sized
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np

from loclin.columns.cells import listed, quoted
from loclin.columns.keys import is_category
from loclin.errors import DataError
from loclin.model.readout import Readout
from loclin.preprocessing.labels import UNSEEN, match_labels
from loclin.rows.entries import Entries
from loclin.scoring.decisions import DENIALS
from loclin.scoring.exploration import draw, inclusion_chances

MOST_CANDIDATES = 10_000
_MOST_CHARACTERS, _CELL = 2**26, 16  # of the context's copies; and that each of its cells adds
_LEVEL_VARIANCE, _LEVEL_EVENTS = 0.15, 10.0  # of a new category's effect; events that quarter it
_MODEL_VARIANCE, _MODEL_EVENTS = 0.03, 8.0  # of all else, which fades more slowly
_REMEMBERED_ROWS = 16_384  # under drift


class Choice(NamedTuple):
    """The candidates that an estimator's `choose` picked, the best first.

    Attributes
    ----------
    positions : ndarray of shape (k,)
        Their places among the candidates, from 0.
    scores : ndarray of shape (k,)
        Each one's prediction or probability, times its value.
    propensities : ndarray of shape (k,)
        The chance that each had of being among the chosen. Log it with the outcome, to estimate
        other policies' rewards later.
    """

    positions: np.ndarray
    scores: np.ndarray
    propensities: np.ndarray


class Judge(Protocol):
    """A model, or one that is learning."""

    @property
    def n_rows(self) -> int: ...

    @property
    def readout(self) -> Readout: ...

    def entry_scores(self, entries: Entries) -> np.ndarray: ...

    def rows_with(self, keys: np.ndarray) -> np.ndarray:
        """Return about how many learned rows had each key."""


class Request(NamedTuple):
    rows: list[dict[Any, Any]]  # each candidate with the context
    k: int
    values: np.ndarray | float
    explore: bool
    label: Any


def request_of(
    context: Any, candidates: Any, k: Any, value: Any, explore: bool, label: Any
) -> Request:
    """Check the arguments of `choose`."""
    if not isinstance(context, Mapping):
        raise DataError("the context must be a dict of columns, which may be empty")
    rows = _rows_of(candidates)
    if not isinstance(k, Integral) or not 1 <= int(k) <= len(rows):
        raise DataError(f"k must be a whole number from 1 to the {len(rows):,} candidates")
    if len(rows) * sum(_CELL + len(str(cell)) for cell in context.values()) > _MOST_CHARACTERS:
        raise DataError(f"the context is too large to be scored with {len(rows):,} candidates")
    if both := context.keys() & set().union(*rows):
        raise DataError(f"{listed([*map(str, both)])} is in both the context and the candidates")
    values: Any = 1.0
    if value is not None:
        try:
            values = np.array([row[value] for row in rows], float)
        except (KeyError, TypeError, ValueError):
            values = np.array(np.nan)
        if values.ndim != 1 or not np.isfinite(values).all():
            raise DataError(f"value: every candidate needs a number in the column {quoted(value)}")
    return Request([{**context, **row} for row in rows], int(k), values, explore, label)


def _rows_of(candidates: Any) -> list[Mapping[Any, Any]]:
    """They may be a list of dicts, a dict of columns, or a pandas, Polars or Arrow table."""
    if isinstance(candidates, list | tuple) and all(isinstance(r, Mapping) for r in candidates):
        _check_count(len(candidates))
        return list(candidates)
    names = getattr(candidates, "column_names", None) or getattr(candidates, "columns", [])
    names = list(candidates if isinstance(candidates, Mapping) else names)
    columns = [candidates[name] for name in names]
    lengths = {len(cells) if _is_column(cells) else None for cells in columns}
    if len(lengths) != 1 or None in lengths:
        raise DataError("the candidates must be a list of dicts, or columns of equal length")
    _check_count(len(columns[0]))
    columns = [cells if isinstance(cells, list) else _as_list(cells) for cells in columns]
    return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _is_column(cells: Any) -> bool:
    return isinstance(cells, Sized) and not isinstance(cells, str | bytes | Mapping)


def _as_list(cells: Any) -> list[Any]:
    """Plain Python values are the quickest to read."""
    method = next((name for name in ("to_pylist", "to_list") if hasattr(cells, name)), None)
    is_plain = isinstance(cells, np.ndarray) and cells.dtype.kind != "M"
    return getattr(cells, method)() if method else cells.tolist() if is_plain else list(cells)


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_CANDIDATES:
        raise DataError(f"there must be 1 to {MOST_CANDIDATES:,} candidates, not {count:,}")


def choose_blindly(request: Request, rng: np.random.Generator) -> Choice:
    """With nothing learned, all candidates are equal."""
    count, k = len(request.rows), request.k
    if not request.explore:
        return Choice(np.arange(k), np.zeros(k), np.ones(k))
    return Choice(rng.permutation(count)[:k], np.zeros(k), np.full(k, k / count))


def choose(
    judge: Judge, entries: Entries, request: Request, tracks_drift: bool, rng: np.random.Generator
) -> Choice:
    """`entries` are the request's rows, as read."""
    readout, k = judge.readout, request.k
    if len(readout.encoder.classes) == 1:
        return choose_blindly(request, rng)
    raw, wanted = judge.entry_scores(entries), _wanted_class(readout, request.label)
    if wanted is None:
        outcomes, information = readout.predictions(raw), 1.0
    else:
        outcomes = readout.probabilities(raw)[:, wanted]
        information = float(outcomes @ (1 - outcomes)) / len(outcomes)
    if not np.isfinite(scores := outcomes * request.values).all():
        raise DataError("a candidate's score is not finite: its values are too large")
    if not request.explore or k == len(scores):
        best = np.argsort(-scores, kind="stable")[:k]
        return Choice(best, scores[best], np.ones(k))

    if tracks_drift:
        information *= min(_REMEMBERED_ROWS / judge.n_rows, 1)
    errors = _standard_errors(judge, entries, information)
    if wanted is None:
        higher = readout.predictions(raw + errors[:, None])
    else:
        higher = outcomes / (outcomes + (1 - outcomes) * np.exp(-errors))
    widths = np.abs((higher - outcomes) * request.values)
    widths += 0.01 * widths.mean() + 1e-9 * np.abs(scores).max() + 1e-100
    chances = inclusion_chances(scores, widths, k)
    chosen = draw(chances, k, rng)
    chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
    return Choice(chosen, scores[chosen], chances[chosen])


def _wanted_class(readout: Readout, label: Any) -> int | None:
    """Only labels such as 0 and 1, or no and yes, say by themselves which outcome is good."""
    if not (classes := readout.encoder.classes):
        if label is not None:
            raise DataError("label: this model predicts numbers")
        return None
    if label is not None:
        if (number := int(match_labels([label], classes)[0])) != UNSEEN:
            return number
    elif len(classes) == 2 and (not isinstance(classes[0], str) or classes[0].lower() in DENIALS):
        return 1
    raise DataError(f"label must name the wanted outcome, one of {listed([*map(str, classes)], 5)}")


def _standard_errors(judge: Judge, entries: Entries, information: float) -> np.ndarray:
    """Of the raw scores. They fall with the events seen, in all and for each of a row's ids."""
    events = judge.rows_with(entries.keys) * information
    by_key = _LEVEL_VARIANCE * is_category(entries.keys) / (1 + events / _LEVEL_EVENTS) ** 2
    by_row = np.diff(np.append(0, np.cumsum(by_key))[entries.starts])
    return np.sqrt(
        by_row + _MODEL_VARIANCE / (1 + judge.n_rows * information / _MODEL_EVENTS) ** 0.5
    )
