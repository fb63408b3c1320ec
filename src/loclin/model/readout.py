"""From raw scores, (rows, scores), to what users are given."""

from typing import Any, NamedTuple

import numpy as np

from loclin.losses.losses import Loss
from loclin.preprocessing.encoder import Encoder


class Readout(NamedTuple):
    loss: Loss
    encoder: Encoder
    temperature: float  # probabilities are those of scores / temperature

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Each row's class number, or its value in the target's units."""
        if self.encoder.classes:
            return best_class(scores)
        values = self.loss.link.inverse(scores[:, 0].astype(np.float64))
        values = values * self.encoder.target.scale + self.encoder.target.center
        return np.maximum(values, 0) if self.encoder.target.is_never_negative else values

    def labels(self, scores: np.ndarray) -> list[Any]:
        """The predictions as plain values, with a class's label in place of its number."""
        classes = self.encoder.classes
        if len(scores) == 1 and len(classes) == 2:  # one row of a stream, as quickly as can be
            return [classes[scores.item() > 0]]
        if len(scores) == 1 and not classes:
            value = float(self.loss.link.inverse(np.float64(scores.item())))
            value = value * self.encoder.target.scale + self.encoder.target.center
            return [max(value, 0.0) if self.encoder.target.is_never_negative else value]
        predictions = self.predictions(scores).tolist()
        return [classes[number] for number in predictions] if classes else predictions

    @property
    def decision_unit(self) -> float:
        """The raw score of one unit of log odds. An SVM's scores keep their margin of 1."""
        return self.temperature if self.loss.gives_log_odds else 1

    @property
    def score_units(self) -> tuple[float, float]:
        """The factor and the offset that put a raw score on the scale where effects add up."""
        unit, origin = self.loss.link.units(self.encoder.target.scale, self.encoder.target.center)
        return unit / self.decision_unit, origin

    def decisions(self, scores: np.ndarray) -> np.ndarray:
        return np.divide(scores, self.decision_unit, dtype=float)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """float64 (rows, classes)."""
        if len(self.encoder.classes) == 1:  # a stream that has shown no other yet
            return np.ones((len(scores), 1))
        logits = np.divide(scores, self.temperature, dtype=np.float64)
        if logits.shape[1] == 1:
            with np.errstate(over="ignore"):
                return 1 / (1 + np.exp(np.hstack([logits, -logits])))
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits, out=logits)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds


def best_class(scores: np.ndarray) -> np.ndarray:
    """The number of each row's class. A single score speaks for class 1 against class 0."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)
