"""Why a model gave some rows their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from loclin.errors import DataError, SettingsError
from loclin.explain import units
from loclin.explain.contributions import Contributions
from loclin.explain.placement import brought_back, place, wild_cells
from loclin.explain.units import Value
from loclin.kernels.records import Rows
from loclin.model.model import Model
from loclin.model.readout import best_class
from loclin.model.terms.changes import Coordinates
from loclin.preprocessing.labels import UNSEEN, Label, match_labels
from loclin.rows.raw import RawBlock

_MOST_DENSE_CELLS = 2**26
_CERTAIN = 1e-12  # probabilities are kept this far from 0 and 1, so that log odds are finite


@dataclass(frozen=True)
class Reason:
    """One column's part in a row's score.

    Attributes
    ----------
    column : str
        The column's name.
    value : float, str or None
        The row's value. None is missing.
    typical : float, str or None
        The column's typical value in training.
    contribution : float
        What having this value, and not the typical one, adds to the score.
    """

    column: str
    value: Value
    typical: Value
    contribution: float


@dataclass(frozen=True)
class Anchor:
    """One of the anchors whose linear models scored a row.

    Attributes
    ----------
    weight : float
        Its share in the row's local model. The shares sum to 1.
    place : dict
        Where it lies: the values of the columns that most set it apart.
    """

    weight: float
    place: dict[str, Value]


@dataclass(frozen=True)
class RowExplanation:
    """Why one row got its score, which is the baseline plus the reasons' contributions.

    Attributes
    ----------
    prediction : class label or float
        What `predict` gives the row.
    label : class label or None
        The class that the score speaks for. None for a regressor.
    probability : float or None
        The probability of that class.
    score : float
        The score that is explained.
    baseline : float
        The typical row's score: by the whole model, or with `local` by this row's local one.
    reasons : list of Reason
        The columns' contributions, the largest first.
    anchors : list of Anchor
        The anchors that scored the row, the heaviest first. A linear model has none.
    far : bool
        Whether the row is unlike the training rows, so that its prediction is not to be trusted.
    out_of_range : list of str
        The columns whose values lie far beyond those of the training rows.

    Examples
    --------
    >>> import loclin
    >>> flats = {"rooms": [1, 2, 3, 4, 5] * 20, "price": [100, 200, 300, 400, 500] * 20}
    >>> why = loclin.LinearRegressor().fit(flats, "price").explain({"rooms": [5, 2]})
    >>> [(r.column, r.value, r.typical, round(r.contribution)) for r in why[0].reasons]
    [('rooms', 5.0, 3.0, 200)]
    """

    prediction: Label
    label: Label | None
    probability: float | None
    score: float
    baseline: float
    reasons: list[Reason]
    anchors: list[Anchor]
    far: bool
    out_of_range: list[str]


class Part(NamedTuple):
    """Consecutive rows, explained. Scores and contributions are in the user's units."""

    raw: RawBlock
    predictions: np.ndarray
    classes: np.ndarray  # the number of the class that each score speaks for
    scores: np.ndarray
    contributions: Coordinates
    far: np.ndarray
    probabilities: np.ndarray | None  # of those classes

    @property
    def baselines(self) -> np.ndarray:
        rows, _, values = self.contributions
        return self.scores - np.bincount(rows, values, len(self.scores))


class Explainer:
    """Explains the score of `label`; by default of the predicted class, or of the second of two."""

    def __init__(self, model: Model, label: Label | None = None, local: bool = False) -> None:
        self.model, self._contributions, classes = (
            model,
            Contributions(model, local),
            model.encoder.classes,
        )
        self.columns = self._contributions.columns  # of the input, that the model uses
        # It shows how far out a row lies.
        self._unheld = replace(model.encoder, holds_ranges=False, later_times=None)
        self._class = 1 if len(classes) == 2 else None
        if label is not None:
            self._class = int(match_labels([label], classes)[0])
            if self._class == UNSEEN:
                raise SettingsError(f"the model has no class {label!r}")
        self._unit, self._origin = model.readout.score_units
        self._unit *= -1 if len(classes) == 2 and self._class == 0 else 1

    def __call__(self, raw: RawBlock, scores: np.ndarray) -> Part:
        """Explain rows, given their raw scores."""
        model, rows = self.model, self.model.encoder.encode(raw)
        classes, chosen = self._choose(scores)
        explained = scores[np.arange(len(raw)), chosen].astype(float) * self._unit
        explained += self._origin
        contributions, far = self.contributions(rows, scores), self.far(raw, rows)
        if model.encoder.target.is_never_negative:
            explained, contributions = _floored(explained, contributions)
        predictions, chances = model.readout.predictions(scores), None
        if model.is_classifier:
            chances = model.readout.probabilities(scores)[np.arange(len(raw)), classes]
        return Part(raw, predictions, classes, explained, contributions, far, chances)

    def contributions(self, rows: Rows, scores: np.ndarray) -> Coordinates:
        entries = self._contributions(rows, self._choose(scores)[1])
        return entries._replace(values=entries.values * self._unit)

    def effects(self, rows: Rows, scores: np.ndarray) -> Coordinates:
        """Return the contributions, which for a classifier are put in terms of its probability.

        Log odds go on moving where the answer is already certain, as on most rows when a class is
        rare. So each row's are scaled by the logistic curve's slope from the typical row to it.
        """
        model, entries = self.model, self.contributions(rows, scores)
        if not model.is_classifier:
            return entries
        classes, readout = self._choose(scores)[0], model.readout
        typical = readout.probabilities(model.encoded_scores(model.known_summary.typical_row))
        own = readout.probabilities(scores)[np.arange(len(classes)), classes]
        ends = np.clip([typical[0, classes], own], _CERTAIN, 1 - _CERTAIN)
        run = np.subtract(*np.log(ends / (1 - ends)))
        tangents = ends[0] * (1 - ends[0])
        slopes = np.divide(np.subtract(*ends), run, out=tangents, where=np.abs(run) > 1e-3)
        slopes *= readout.decision_unit / model.temperature
        return entries._replace(values=entries.values * slopes[entries.rows])

    def far(self, raw: RawBlock, rows: Rows) -> np.ndarray:
        """Which rows are far from the training rows. `rows` is the block, encoded."""
        model, encoder = self.model, self.model.encoder
        far = place(model, self._unheld.encode(raw) if encoder.holds_ranges else rows).far
        if far.any() and (earlier := brought_back(encoder, raw)) is not raw:
            far &= place(model, self._unheld.encode(earlier)).far
        return far

    def _choose(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each row's class, and of its score."""
        classes = best_class(scores) if self._class is None else np.full(len(scores), self._class)
        return classes, classes * (scores.shape[1] > 1)

    def sizes(self, contributions: Coordinates) -> np.ndarray:
        """The summed size of each used column's contributions, to average for `importance`."""
        places = np.searchsorted(self.columns, contributions.columns)
        return np.bincount(places, np.abs(contributions.values), len(self.columns))

    def importance(self, mean_sizes: np.ndarray) -> dict[str, float]:
        """By name, the largest first. Of sparse input, only the columns that contributed."""
        order = np.argsort(-mean_sizes, kind="stable")[: np.count_nonzero(mean_sizes)]
        names = map(self.model.encoder.column_name, self.columns[order].tolist())
        found = dict(zip(names, mean_sizes[order].tolist(), strict=True))
        return found | {
            name: 0.0 for name in self.model.encoder.schema.features if name not in found
        }

    def row(self, part: Part, row: int) -> RowExplanation:
        model, raw = self.model, part.raw.slice(row, row + 1)
        placement = place(model, model.encoder.encode(raw))
        wild = wild_cells(model, self._unheld.encode(brought_back(model.encoder, raw)))
        name, classes = model.encoder.column_name, model.encoder.classes
        at, columns, values = part.contributions
        entries = slice(*np.searchsorted(at, [row, row + 1]))
        reasons = [
            Reason(name(column), units.cell(model, raw, column), self.typical(column), size)
            for column, size in zip(
                columns[entries].tolist(), values[entries].tolist(), strict=True
            )
        ]
        anchors = [
            Anchor(
                code / len(placement.codes),
                {name(k): value for k, value in units.anchor_values(model, s, anchor).items()},
            )
            for s, near in enumerate(placement.neighbors)
            for anchor, code in zip(near[0].tolist(), placement.codes[s][0].tolist(), strict=True)
        ]
        return RowExplanation(
            prediction=classes[part.predictions[row]] if classes else float(part.predictions[row]),
            label=classes[part.classes[row]] if classes else None,
            probability=None if part.probabilities is None else float(part.probabilities[row]),
            score=float(part.scores[row]),
            baseline=float(part.scores[row] - values[entries].sum()),
            reasons=sorted(reasons, key=lambda reason: -abs(reason.contribution)),
            anchors=sorted(anchors, key=lambda anchor: -anchor.weight),
            far=bool(part.far[row]),
            out_of_range=list(dict.fromkeys(map(name, wild.columns.tolist()))),
        )

    def typical(self, column: int) -> Value:
        kind = self.model.encoder.schema.kind(column)
        return self._typical.get(column, 0.0 if kind.n_numbers else None)

    @cached_property
    def _typical(self) -> dict[int, Value]:
        return units.typical_values(self.model)


def _floored(scores: np.ndarray, contributions: Coordinates) -> tuple[np.ndarray, Coordinates]:
    """Scores and baselines stop at 0, and the contributions shrink to span what is left."""
    rows, _, values = contributions
    sums = np.bincount(rows, values, len(scores))
    floored, baselines = np.maximum(scores, 0), scores - sums
    is_cut = (np.minimum(scores, baselines) < 0) & (sums != 0)
    shares = np.divide(floored - np.maximum(baselines, 0), sums, np.ones(len(sums)), where=is_cut)
    return floored, contributions._replace(values=values * shares[rows])


class Explanation:
    """Why a model gave some rows their scores, as an estimator's `explain` returns it.

    ``scores`` equals ``baselines + contributions.sum(axis=1)``. Index it for one row's
    `RowExplanation`.

    Attributes
    ----------
    scores : ndarray of shape (n_rows,)
        As from `decision_function`, or a regressor's `predict`. Under a log link they are on the
        log scale.
    probabilities : ndarray of shape (n_rows,) or None
        The probability of the class that each score speaks for. None for a regressor.
    contributions : ndarray of shape (n_rows, n_columns)
        What each cell adds to its row's score, against the column's typical value. It is a sparse
        array if the model was trained on sparse input.
    columns : list of str
        The names of those columns. It is empty for sparse input, whose columns are positions.
    baselines : ndarray of shape (n_rows,)
        The typical row's score: by the whole model, or with `local` by each row's local one.
    typical : dict
        By column, the value that contributions are measured from, such as the training rows'
        median or commonest category.
    far : ndarray of shape (n_rows,)
        True for a row that is unlike the training rows, whose prediction is not to be trusted.
    importance : dict
        By column, the mean size of its contribution over these rows, the largest first.

    Examples
    --------
    >>> import loclin
    >>> flats = {"rooms": [1, 2, 3, 4, 5] * 20, "price": [100, 200, 300, 400, 500] * 20}
    >>> why = loclin.LinearRegressor().fit(flats, "price").explain({"rooms": [5, 2]})
    >>> why.columns, why.contributions.round().tolist(), why.scores.round().tolist()
    (['rooms'], [[200.0], [-100.0]], [500.0, 200.0])
    """

    def __init__(self, explainer: Explainer, parts: Sequence[Part]) -> None:
        self._explainer, self._parts = explainer, parts
        self._starts = np.cumsum([0, *(len(part.raw) for part in parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, row: int) -> RowExplanation:
        row = range(len(self))[row]
        index = int(np.searchsorted(self._starts, row, "right")) - 1
        return self._explainer.row(self._parts[index], row - int(self._starts[index]))

    def __repr__(self) -> str:
        return f"<Explanation of {len(self):,} rows, {self.far.sum():,} of them far>"

    @property
    def columns(self) -> list[str]:
        """The names of the columns of `contributions`."""
        return list(self._explainer.model.encoder.schema.features)

    @cached_property
    def scores(self) -> np.ndarray:
        """Each row's score."""
        return np.concatenate([np.zeros(0), *(part.scores for part in self._parts)])

    @cached_property
    def probabilities(self) -> np.ndarray | None:
        """The probability of the class that each score speaks for."""
        chances = (part.probabilities for part in self._parts if part.probabilities is not None)
        is_classifier = self._explainer.model.is_classifier
        return np.concatenate([np.zeros(0), *chances]) if is_classifier else None

    @cached_property
    def baselines(self) -> np.ndarray:
        """The part of each score that no column contributes."""
        return np.concatenate([np.zeros(0), *(part.baselines for part in self._parts)])

    @cached_property
    def far(self) -> np.ndarray:
        """Whether each row is far from every anchor, or has a wild value."""
        return np.concatenate([np.zeros(0, bool), *(part.far for part in self._parts)])

    @cached_property
    def contributions(self) -> Any:
        """What each cell adds to its row's score."""
        from scipy.sparse import csr_array

        model = self._explainer.model
        width = model.n_columns or int(model.encoder.feature_columns.max()) + 1
        pairs = zip((part.contributions for part in self._parts), self._starts, strict=False)
        shifted = [each._replace(rows=each.rows + start) for each, start in pairs]
        rows, columns, values = Coordinates.joined(shifted)
        matrix = csr_array((values, (rows, columns)), (len(self), width))
        return matrix.toarray() if self.columns else matrix

    @property
    def typical(self) -> dict[str, Value]:
        """The row that contributions are measured from. Of sparse input, its non-zeros."""
        explainer, encoder = self._explainer, self._explainer.model.encoder
        columns = range(len(self.columns)) or encoder.feature_columns[: encoder.n_dense].tolist()
        return {encoder.column_name(column): explainer.typical(column) for column in columns}

    @cached_property
    def importance(self) -> dict[str, float]:
        """The mean size of each column's contribution over these rows, the largest first."""
        sizes = self._explainer.sizes(
            Coordinates.joined([part.contributions for part in self._parts])
        )
        return self._explainer.importance(sizes / max(len(self), 1))

    def to_shap(self) -> Any:
        """Convert the explanation for SHAP's plots. SHAP must be installed.

        Returns
        -------
        shap.Explanation
            The same numbers. SHAP takes only dense arrays, so sparse input gives just the
            columns that contributed.

        Examples
        --------
        >>> import loclin
        >>> flats = {"rooms": [1, 2, 3, 4, 5] * 20, "price": [100, 200, 300, 400, 500] * 20}
        >>> why = loclin.LinearRegressor().fit(flats, "price").explain({"rooms": [5, 2]})
        >>> why.to_shap().values.round().tolist()
        [[200.0], [-100.0]]
        """
        import shap

        model, values, columns = self._explainer.model, self.contributions, self.columns
        used = np.arange(len(columns)) if columns else np.unique(values.indices)
        if not columns:
            if len(self) * len(used) > _MOST_DENSE_CELLS:
                raise DataError("These sparse rows are too many to make dense. Explain fewer.")
            places = values.data, used.searchsorted(values.indices), values.indptr
            values = type(values)(places, (len(self), len(used))).toarray()
        data = [units.cells(model, part.raw, used) for part in self._parts]
        return shap.Explanation(
            values,
            base_values=self.baselines,
            data=np.concatenate(data) if data else values,
            feature_names=list(map(model.encoder.column_name, used.tolist())),
        )
