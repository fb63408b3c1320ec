"""Explaining a source of any size: what is kept of it, and the table of all its rows."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from loclin.data.arrow import from_numbers
from loclin.errors import DataError, SettingsError
from loclin.model.explanation import Explainer, Part, RowExplanation
from loclin.model.model import Model
from loclin.training.output import label_array

_NAMED_FAR_ROWS = 10


class Overview:
    """Column importance, the far rows, and the stories of some rows. Rows count from 1."""

    def __init__(self, explainer: Explainer, wanted: Sequence[int]) -> None:
        self._explainer, self._wanted = explainer, sorted(set(wanted))
        self._sizes = explainer.sizes([])
        self.n_rows = self.n_far = 0
        self.first_far: list[int] = []
        self.stories: dict[int, RowExplanation] = {}

    def watch(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Pass the parts on, taking note of each."""
        for part in parts:
            first = self.n_rows + 1
            self.n_rows += len(part.raw)
            self._sizes += self._explainer.sizes([part])
            far = first + np.flatnonzero(part.far)
            self.n_far += len(far)
            self.first_far += far[: _NAMED_FAR_ROWS - len(self.first_far)].tolist()
            for number in self._wanted:
                if first <= number <= self.n_rows:
                    self.stories[number] = self._explainer.row(part, number - first)
            yield part
        if not self.n_rows:
            raise DataError("there are no rows to explain")

    @property
    def importance(self) -> dict[str, float]:
        return self._explainer.importance(self._sizes / self.n_rows)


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
        self._names = [*keep, *added, *(f"contribution_{name}" for name in features)]
        if twice := [name for name in keep if self._names.count(name) > 1]:
            raise SettingsError(f"--keep would give the output two columns named {twice[0]!r}")

    def __call__(self, part: Part) -> pa.Table:
        columns = [] if part.raw.kept is None else list(part.raw.kept.columns)
        if self._model.is_classifier:
            columns += (
                self._labels.take(from_numbers(n)) for n in (part.predictions, part.classes)
            )
        else:
            columns.append(from_numbers(part.predictions))
        columns.append(from_numbers(part.far.view(np.uint8)).cast(pa.bool_()))
        rows, places, values = part.split.contributions
        contributions = np.zeros((len(self._model.encoder.schema.features), len(part.raw)))
        contributions[places, rows] = values
        columns += map(from_numbers, (part.scores, part.baselines, *contributions))
        return pa.Table.from_arrays(columns, names=self._names)
