"""How well probabilities rank a class's rows above the others, from fine histograms."""

from typing import NamedTuple

import numpy as np

SMALLEST = 1e-15  # a probability's floor, so that one row cannot make a logarithm infinite
BINS = 2**18  # over all classes; two rows in one bin count as a tie
_SQUASH = 4  # half of the bins lie within these log odds of 0


class Ranking(NamedTuple):
    """One class against the rest: the bins that hold rows, in falling order of probability."""

    probabilities: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @property
    def share(self) -> float:
        return float(self.positives.sum() / (self.positives + self.negatives).sum())

    @property
    def recall(self) -> np.ndarray:
        return self.positives.cumsum() / self.positives.sum()

    @property
    def precision(self) -> np.ndarray:
        return self.positives.cumsum() / (self.positives + self.negatives).cumsum()

    @property
    def false_positive_rate(self) -> np.ndarray:
        return self.negatives.cumsum() / self.negatives.sum()

    @property
    def auc(self) -> float:
        heights = self.recall - self.positives / (2 * self.positives.sum())
        return float(heights @ self.negatives / self.negatives.sum())

    @property
    def average_precision(self) -> float:
        return float(self.precision @ self.positives / self.positives.sum())

    def calibration(self, n_groups: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows, mean probability and share of positives in groups of adjacent bins.

        Groups hold about equal parts of the rows and the expected positives taken together. By
        rows alone, nearly all of a rare class would fall in one.
        """
        rows = self.positives + self.negatives
        expected = rows * self.probabilities
        sizes = (rows / rows.sum() + 2 * expected / expected.sum()) / 3
        _, groups = np.unique((sizes.cumsum() - sizes / 2) * n_groups // 1, return_inverse=True)
        counts, sums, hits = (np.bincount(groups, x) for x in (rows, expected, self.positives))
        return counts, sums / counts, hits / counts


class RankCounts:
    """Two histograms of each listed class's log odds: over the other rows, and over its own."""

    def __init__(self, classes: list[int], n_bins: int = BINS) -> None:
        self.classes = classes
        self._counts = np.zeros((len(classes), 2, max(256, n_bins // len(classes))))

    def add(self, truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> None:
        n_ranked, _, n_bins = self._counts.shape
        # Log odds, unlike scores, compare across rows and have one scale whatever the model.
        clipped = probabilities[:, self.classes].clip(SMALLEST, 1 - SMALLEST)
        log_odds = np.log(clipped / (1 - clipped))
        squashed = 0.5 + 0.5 * log_odds / (_SQUASH + np.abs(log_odds))
        bins = np.minimum(squashed * n_bins, n_bins - 1).astype(np.intp)
        histograms = 2 * np.arange(n_ranked) + (truth[:, None] == self.classes)
        places = (histograms * n_bins + bins).reshape(-1)
        np.add.at(self._counts.reshape(-1), places, np.repeat(weights, n_ranked))

    def merge(self, other: "RankCounts") -> None:
        self._counts += other._counts

    def rankings(self) -> dict[int, Ranking]:
        """Return the ranking of each class that has both positive and negative rows."""
        found = {}
        for number, counts in zip(self.classes, self._counts, strict=True):
            if counts.any(axis=1).all():
                bins = np.flatnonzero(counts.any(axis=0))[::-1]
                found[number] = Ranking(self._probabilities(bins + 0.5), *counts[::-1, bins])
        return found

    def cheapest(self, false_alarm: float, miss: float) -> tuple[float, float]:
        """Return the threshold for the first class at which mistakes cost least, and that cost.

        Of equally cheap ones it is the nearest to that which is right for true probabilities.
        """
        bins = np.flatnonzero(self._counts[0].any(axis=0))
        negatives, positives = self._counts[0][:, bins]
        # Cut i flags bins[i:]. It is made by any threshold from lows[i] to highs[i].
        costs = false_alarm * np.r_[negatives[::-1].cumsum()[::-1], 0]
        costs += miss * np.r_[0, positives.cumsum()]
        lows, highs = np.r_[0, self._probabilities(bins + 1)], np.r_[self._probabilities(bins), 1]
        costs[lows > 1 - SMALLEST] = np.inf  # every threshold flags a row that is certain
        nearest = np.clip(ideal := false_alarm / (false_alarm + miss), lows, highs)
        is_cheapest = np.isclose(costs, costs.min(), rtol=1e-9, atol=0)
        cut = np.where(is_cheapest, np.abs(nearest - ideal), np.inf).argmin()
        choices = nearest[cut], (lows[cut] + highs[cut]) / 2
        rounded = (float(f"{each:.{digits}g}") for digits in range(2, 18) for each in choices)
        return next(t for t in rounded if lows[cut] <= t <= highs[cut]), float(costs[cut])

    def _probabilities(self, places: np.ndarray) -> np.ndarray:
        """Return the probabilities at places along the histogram, where bin i starts at i."""
        centered = 2 * places / self._counts.shape[2] - 1
        log_odds = _SQUASH * centered / np.maximum(1 - np.abs(centered), SMALLEST)
        return 1 / (1 + np.exp(-log_odds.clip(-50, 50)))
