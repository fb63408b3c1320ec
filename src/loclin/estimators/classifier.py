"""What the classifiers share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from loclin import settings
from loclin.columns.schema import Schema
from loclin.docstrings import documented
from loclin.estimators.inspection import Inspectable
from loclin.io.memory.sequences import as_target
from loclin.preprocessing.labels import Label


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Inspectable):
    _task = "classification"

    loss: settings.ClassLossName = "log"
    class_weight: Literal["balanced"] | dict[Any, float] | None = None

    @documented
    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's label.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_rows,)
            The likeliest of `classes_`.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearClassifier().fit([[1], [9]] * 20, ["low", "high"] * 20)
        >>> model.predict([[2], [8]]).tolist()
        ['low', 'high']
        """
        readout = self.model_.readout
        return self._from_scores(X, lambda scores: self.classes_[readout.predictions(scores)])

    @documented
    def decision_function(self, X: Any) -> np.ndarray:
        """Give each row's scores. With the log loss and two classes, they are log odds.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            A score for each of `classes_`, or one that is positive for ``classes_[1]``.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearClassifier().fit([[1], [9]] * 20, ["low", "high"] * 20)
        >>> model.classes_.tolist(), (model.decision_function([[2], [8]]) > 0).tolist()
        (['high', 'low'], [True, False])
        """
        scores = self._from_scores(X, self.model_.readout.decisions)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @documented
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each row's probability of each class.

        With a hinge loss they come from the scores, scaled to fit the training rows.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearClassifier().fit([[1], [9]] * 20, ["low", "high"] * 20)
        >>> model.classes_.tolist(), model.predict_proba([[1], [5]]).round(1).tolist()
        (['high', 'low'], [[0.0, 1.0], [0.5, 0.5]])
        """
        return self._from_scores(X, self.model_.readout.probabilities)

    @documented
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the natural logarithm of `predict_proba`.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The log probabilities, in the order of `classes_`.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearClassifier().fit([[1], [9]] * 20, ["low", "high"] * 20)
        >>> model.predict_log_proba([[5]]).round(1)
        array([[-0.7, -0.7]])
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @documented
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure the accuracy. `evaluate` gives more figures.

        Parameters
        ----------
        {X}
        {y}
        {sample_weight}

        Returns
        -------
        float
            The share of the rows whose label is predicted.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearClassifier().fit([[1], [9]] * 20, ["low", "high"] * 20)
        >>> model.score([[2], [8]], ["low", "low"])
        0.5
        """
        if self._scores_in_one_read(X, y, sample_weight):
            return self._score_source(X, y, sample_weight, "accuracy")
        predictions, encoder = self.predict(X), self.model_.encoder
        if isinstance(encoder.classes[0], str):  # dates and intervals become text
            numbers = encoder.target.class_numbers(as_target(y, len(predictions)))
            hits = (numbers >= 0) & (self.classes_[np.maximum(numbers, 0)] == predictions)
            return float(np.average(hits, weights=sample_weight))
        return accuracy_score(y, predictions, sample_weight=sample_weight)

    def _describe(self, schema: Schema, n_columns: int | None, classes: Sequence[Label]) -> None:
        super()._describe(schema, n_columns, classes)
        # Fixed-width strings would cost every prediction the longest label's memory.
        self.classes_ = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
