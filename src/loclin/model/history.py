"""The loss curve of a fit, in bounded memory, and what it says about convergence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from loclin.docstrings import documented
from loclin.errors import SettingsError

Verdict = Literal[
    "converged", "still improving", "short of rows", "too noisy to tell", "oscillating"
]

_ADVICE = {
    "converged": "",
    "still improving": " (allow more passes)",
    "short of rows": " (the trees saw a sample: allow more memory, time or effort)",
    "too noisy to tell": " (widen the window)",
    "oscillating": " (decay the rate)",
}
FLAT = 0.02  # a change in the loss under this share of it counts as none
_NOISY = 0.2  # scatter between windows over this share of the loss hides its trend
_NEGLIGIBLE = 1e-3  # shares are of at least this much of the first loss, as the last may be 0
_FEWEST_BIN_ROWS = 5  # unless a window is given: one row's loss would tell its target
_MAX_BINS = 2000
_MAX_BINS_AT_GIVEN_WINDOW = 100_000
_MAX_PASSES = 10_000
_no_values = partial(np.zeros, 0)
_no_reviews = partial(np.zeros, (0, 2))


@dataclass(frozen=True)
class History:
    """The loss curve of a fit and the verdict on convergence, as an estimator's `history_`.

    Each row's loss is taken before the update that learns from it, and pooled in bins.

    Attributes
    ----------
    verdict : str
        "converged", "still improving", "short of rows", "too noisy to tell" or "oscillating".
    summary : str
        The verdict, with what to do about it.
    solver : str
        The solver that ran.
    passes : int
        The passes over the rows.
    rows : int
        The rows seen, counted again in each pass.
    pass_losses : ndarray
        The mean loss of each pass.
    held_out : ndarray
        The held-out rows' loss after each pass, if it was measured.

    Examples
    --------
    >>> import loclin
    >>> model = loclin.LinearRegressor(solver="sgd", max_iter=4, tol=None)
    >>> history = model.fit([[1], [2]] * 50, [2, 4] * 50).history_
    >>> history.solver, history.passes, history.curve(window=100)[0].tolist()
    ('sgd', 4, [100, 200, 300, 400])
    """

    losses: np.ndarray = field(default_factory=_no_values)  # the weighted mean of each bin
    weights: np.ndarray = field(default_factory=_no_values)  # the total weight of each bin
    bin_rows: int = 1  # the narrowest window on offer
    rows: int = 0  # rows seen, counted again in each pass
    passes: int = 0
    pass_losses: np.ndarray = field(default_factory=_no_values)
    held_out: np.ndarray = field(default_factory=_no_values)  # the loss after each pass, if any
    window: int | None = None  # the user's choice
    finding: Verdict | None = None  # what the solver knows that the curve cannot show
    solver: str = ""
    # The default model's whole loss on held-out rows: at the start, after each cycle, and at last.
    reviews: np.ndarray = field(default_factory=_no_reviews)  # (reviews, 2): rows seen, and loss

    def __post_init__(self) -> None:
        arrays = self.losses, self.weights, self.pass_losses, self.held_out
        if any(array.ndim != 1 for array in arrays) or len(self.losses) != len(self.weights):
            raise ValueError("the loss curve's arrays do not fit together")
        if self.reviews.shape[1:] != (2,):
            raise ValueError("each review must have a count of rows and a loss")
        if self.bin_rows < 1:
            raise ValueError("the loss curve's bins are empty")

    @documented
    def curve(self, window: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Give the loss curve.

        Parameters
        ----------
        {curve_window}

        Returns
        -------
        rows_seen : ndarray
            The rows seen at the end of each window.
        losses : ndarray
            The mean loss within it.
        """
        span = self.window_rows(window) // self.bin_rows
        n_windows = max(self.rows // (span * self.bin_rows), 1)
        if not len(self.losses):
            return np.zeros(0, np.int64), np.zeros(0)
        # The last window takes in the rows left over, which alone would make a wild point.
        starts = np.arange(n_windows) * span
        seen = np.append(starts[1:] * self.bin_rows, self.rows)
        weights = self.weights.astype(np.float64)
        sums = np.add.reduceat(self.losses * weights, starts)
        totals = np.add.reduceat(weights, starts)
        return seen[totals > 0], sums[totals > 0] / totals[totals > 0]

    @documented
    def window_rows(self, window: int | None = None) -> int:
        """Give the width of the window that `curve` uses.

        Parameters
        ----------
        {curve_window}

        Returns
        -------
        int
            The rows in a window.
        """
        window = self.window if window is None else window
        if window is not None:
            if window < 1:
                raise SettingsError(f"the window must be at least 1 row, not {window}")
            return max(round(window / self.bin_rows), 1) * self.bin_rows
        window = self.bin_rows
        if window * self.passes >= self.rows > 0:  # a batch solver's passes hold no sampling noise
            return window
        while window * 16 <= self.rows and (
            window * 200 < self.rows or _scatter(self.curve(window)[1]) > _NOISY / 4
        ):
            window *= 2
        return window

    @property
    def verdict(self) -> Verdict:
        """What `judge` says at the default window."""
        return self.judge()

    @property
    def summary(self) -> str:
        """What `describe` says at the default window."""
        return self.describe()

    @documented
    def describe(self, window: int | None = None) -> str:
        """Give the verdict with what to do about it.

        Parameters
        ----------
        {curve_window}

        Returns
        -------
        str
            Such as "oscillating (decay the rate)".
        """
        verdict = self.judge(window)
        return verdict + _ADVICE[verdict]

    @documented
    def judge(self, window: int | None = None) -> Verdict:
        """Give the verdict: the solver's own, or else one on the second half of the curve.

        Parameters
        ----------
        {curve_window}

        Returns
        -------
        str
            One of the values of `verdict`.
        """
        if self.finding is not None:
            return self.finding
        losses = self.curve(window)[1]
        if len(losses) < 4 and len(self.pass_losses) < 4:
            return "too noisy to tell"
        noise = _scatter(losses)
        # Every pass holds the same rows, so what moves its mean is the model alone.
        by_pass = len(self.pass_losses) >= 4
        losses = self.pass_losses if by_pass else losses
        quarter = len(losses) // 4
        tail = losses[-2 * quarter :] / level_of(losses)
        drop = tail[:quarter].mean() - tail[quarter:].mean()
        rises = np.diff(tail).max()
        chance = 3 * _scatter(losses) * np.sqrt(2 / quarter) if rises > 0 or not by_pass else 0.0
        # Improving means that as long a run again, at this slope, would gain something.
        improves = drop > max(FLAT * quarter / len(losses), chance)
        oscillates = not improves and (-drop > FLAT + chance or (by_pass and rises > FLAT))
        verdict = verdict_of(oscillates=oscillates, improves=improves, has_settled=noise <= _NOISY)
        return verdict or "too noisy to tell"


def verdict_of(
    *, oscillates: bool = False, improves: bool = False, has_settled: bool = False
) -> Verdict | None:
    """The gravest of a learner's findings. With none, the curve is left to speak."""
    if oscillates:
        return "oscillating"
    return "still improving" if improves else "converged" if has_settled else None


def level_of(losses: np.ndarray) -> float:
    """The late loss of a curve, against which its changes are measured."""
    return max(losses[len(losses) // 2 :].mean(), _NEGLIGIBLE * losses[0], 1e-300)


def _scatter(losses: np.ndarray) -> float:
    """The standard deviation of a late point about its trend, as a share of the loss."""
    if len(losses) < 4:
        return 0.0
    return float(np.diff(losses[len(losses) // 2 - 1 :]).std() / np.sqrt(2) / level_of(losses))


class Recorder:
    """Gathers a History. When its bins are too many they merge, to 5, 10, 50, ... rows each."""

    def __init__(
        self, window: int | None = None, state: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """Start afresh, or from a solver's state that includes an earlier state()."""
        self._window = window
        self._bins = np.zeros((2, 0))  # the sums of weighted losses, and of weights
        self._pass = np.zeros(2)
        self._bin_rows, self.rows, self.passes = window or _FEWEST_BIN_ROWS, 0, 0
        self.pass_losses: list[float] = []
        self.held_out: list[float] = []
        self._reviews = _no_reviews()
        if state is not None and "history.bins" in state:
            self._bins, self._pass = state["history.bins"].copy(), state["history.pass"].copy()
            self._bin_rows, self.rows, self.passes = state["history.counts"].tolist()
            self.pass_losses = state["history.pass_losses"].tolist()
            self.held_out = state["history.held_out"].tolist()
            self._reviews = state.get("history.reviews", self._reviews)

    def state(self) -> dict[str, np.ndarray]:
        return {
            "history.bins": self._bins.copy(),
            "history.pass": self._pass.copy(),
            "history.counts": np.array([self._bin_rows, self.rows, self.passes]),
            "history.pass_losses": np.array(self.pass_losses, np.float64),
            "history.held_out": np.array(self.held_out, np.float64),
        } | ({"history.reviews": self._reviews} if len(self._reviews) else {})

    def resume(self, sums: np.ndarray, history: History) -> None:
        """Take up a history's bins, given the sum of each one's weighted losses."""
        self._bins = np.array([sums, history.weights])
        self._bin_rows, self.rows = history.bin_rows, history.rows

    def review(self, loss: float) -> None:
        self._reviews = np.vstack([self._reviews, [self.rows, loss]])

    def add(self, losses: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Record rows' unweighted losses, in the order in which they were learned."""
        if not len(losses):
            return
        self._make_room(len(losses))
        filled = self.rows % self._bin_rows
        starts = np.maximum(np.arange(-filled, len(losses), self._bin_rows), 0)
        if weights is None:
            totals = np.diff(starts, append=len(losses))
        else:
            losses, totals = losses * weights, np.add.reduceat(weights, starts, dtype=np.float64)
        sums = np.add.reduceat(losses, starts, dtype=np.float64)
        self._extend(np.array([sums, totals]), len(losses))

    def add_batch(self, mean_loss: float, rows: int) -> None:
        """Record a whole pass of a batch solver, in place of add and end_pass."""
        if not self.rows:
            self._bin_rows = rows
        self._make_room(rows)
        self._extend(np.array([[mean_loss * rows], [rows]]), rows)
        self.end_pass()

    def end_pass(self) -> float:
        """Close a pass, and return its mean loss."""
        mean = float(self._pass[0] / self._pass[1]) if self._pass[1] else 0.0
        self._pass = np.zeros(2)
        self.passes += 1
        self.pass_losses.append(mean)
        del self.pass_losses[:-_MAX_PASSES], self.held_out[:-_MAX_PASSES]
        return mean

    def history(self, solver: str = "", finding: Verdict | None = None) -> History:
        sums, weights = self._bins
        return History(
            losses=np.divide(sums, weights, out=np.zeros_like(sums), where=weights > 0),
            weights=weights.copy(),
            bin_rows=self._bin_rows,
            rows=self.rows,
            passes=self.passes,
            pass_losses=np.array(self.pass_losses, np.float64),
            held_out=np.array(self.held_out, np.float64),
            window=self._window,
            finding=finding,
            solver=solver,
            reviews=self._reviews,
        )

    def _make_room(self, rows: int) -> None:
        limit = _MAX_BINS_AT_GIVEN_WINDOW if self._window else _MAX_BINS
        while self.rows + rows > limit * self._bin_rows:
            factor = 5 if str(self._bin_rows).startswith("1") else 2
            starts = np.arange(0, self._bins.shape[1], factor)
            self._bins = np.add.reduceat(self._bins, starts, axis=1)
            self._bin_rows *= factor

    def _extend(self, bins: np.ndarray, rows: int) -> None:
        self._pass += bins.sum(axis=1)
        if self.rows % self._bin_rows:
            self._bins[:, -1] += bins[:, 0]
            bins = bins[:, 1:]
        self._bins = np.concatenate([self._bins, bins], axis=1)
        self.rows += rows
