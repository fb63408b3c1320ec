"""Explaining a source of any size: what is kept of it, and the table of all its rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import from_numbers
from loclin.errors import SettingsError
from loclin.explain.explanation import Explainer, Part, RowExplanation
from loclin.kernels.records import Rows
from loclin.model.model import Model
from loclin.model.terms.changes import Coordinates
from loclin.model.terms.local.walks import MANY_COLUMNS
from loclin.rows.ragged import take_ragged
from loclin.rows.raw import RawBlock
from loclin.scoring.output import label_array, output_names, output_table

_NAMED_FAR_ROWS = 10
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and fall in with no period of the rows


class Overview:
    """Column importance, the far rows, and the explanations of some rows. Rows count from 1."""

    def __init__(self, explainer: Explainer, wanted: Sequence[int] = ()) -> None:
        self._explainer, self._wanted = explainer, sorted(set(wanted))
        self._sizes, self._weight = np.zeros(len(explainer.columns)), 0.0
        self._whole = 1000 if len(explainer.columns) <= MANY_COLUMNS else 200
        self.n_rows = self.n_far = 0
        self.first_far: list[int] = []
        self.stories: dict[int, RowExplanation] = {}

    def add(self, raw: RawBlock, scores: np.ndarray) -> None:
        explainer, numbers = self._explainer, self.n_rows + 1 + np.arange(len(raw))
        rows = explainer.model.encoder.encode(raw)
        far = numbers[explainer.far(raw, rows)]
        self.first_far += far[: _NAMED_FAR_ROWS - len(self.first_far)].tolist()
        self.n_rows, self.n_far = self.n_rows + len(raw), self.n_far + len(far)
        for at in np.flatnonzero(np.isin(numbers, self._wanted)).tolist():
            part = explainer(raw.slice(at, at + 1), scores[at : at + 1])
            self.stories[int(numbers[at])] = explainer.row(part, 0)

        # Later rows are sampled more thinly and weighted up, so the work grows as log(rows).
        weights = np.maximum(numbers / self._whole, 1)
        picked = np.flatnonzero(numbers * _GOLDEN % 1 < 1 / weights)
        sample = Rows(rows.dense[picked], *take_ragged(rows[1:], picked))
        entries = self._split(sample, scores[picked])
        entries.values[:] *= weights[picked][entries.rows]
        self._sizes += explainer.sizes(entries)
        self._weight += weights[picked].sum()

    def _split(self, rows: Rows, scores: np.ndarray) -> Coordinates:
        return self._explainer.contributions(rows, scores)

    @property
    def importance(self) -> dict[str, float]:
        return self._explainer.importance(self._sizes / self._weight)

    @property
    def ranked_columns(self) -> list[int]:
        """The positions of the columns that contributed, the most important first."""
        order = np.argsort(-self._sizes, kind="stable")[: np.count_nonzero(self._sizes)]
        return self._explainer.columns[order].tolist()


class ContributionTabulator:
    """Makes a table with the kept columns, each row's figures, and a column a contribution."""

    def __init__(self, model: Model, keep: Sequence[str]) -> None:
        self._model, features = model, model.encoder.schema.features
        if not features:
            raise SettingsError(
                "--output writes every column's contribution, but this model's input is sparse. "
                "Use --json with --row, or explain in Python"
            )
        self._labels = label_array(model.encoder.classes)
        added = ["prediction", *["label"] * model.is_classifier, "far", "score", "baseline"]
        added += [f"contribution_{name}" for name in features]
        self._names = output_names(keep, added + ["probability"] * model.is_classifier)

    def __call__(self, part: Part) -> pa.Table:
        columns = [] if part.raw.kept is None else list(part.raw.kept.columns)
        if self._model.is_classifier:
            columns += (
                self._labels.take(from_numbers(n)) for n in (part.predictions, part.classes)
            )
        else:
            columns.append(from_numbers(part.predictions))
        rows, places, values = part.contributions
        contributions = np.zeros((len(self._model.encoder.schema.features), len(part.raw)))
        contributions[places, rows] = values
        columns += map(from_numbers, (part.far, part.scores, part.baselines, *contributions))
        if part.probabilities is not None:
            columns.append(from_numbers(part.probabilities))
        return output_table(columns, self._names, part.raw)
