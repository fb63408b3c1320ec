"""The losses. Each is one object, and no other file asks which it has.

Scores are (rows, scores). A target is a class's number, or a value in the encoder's units.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np

from loclin.columns.ranges import RangeName
from loclin.kernels import losses as compiled
from loclin.losses import blending
from loclin.losses.links import IDENTITY, LOG_LINK, Link
from loclin.preprocessing.scaling import TargetScaling
from loclin.rows.encoded import Block
from loclin.settings import Kind, LossName, Settings, Task

_LEAST_MEAN = 1e-9  # of a relative target, which may be all zeros
_NEAR = 0.3  # of the mean residual: a nearer row bends the pinball loss no more
_TAIL = 2.0  # mean deviations from the median, at which a row counts half

Derivatives = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Loss(ABC):
    task: ClassVar[Task]
    wildest_score: ClassVar[float]  # no sound model's mean score is so far from the prior
    figure: ClassVar[str | None] = None  # what `evaluate` calls the mean of `measure`

    name: LossName
    kind: int  # by which kernels/losses.py knows it
    # By kind of model, the default alpha over the rows' variance, times their number.
    l2_strengths: dict[Kind, float] = field(default_factory=dict)
    parameter: float = 0.0
    setting: str | None = None  # the one that gives the parameter
    is_smooth: bool = True  # its gradient never jumps, as L-BFGS requires
    has_bounded_gradient: bool = False  # then training cannot explode
    has_margin: bool = False  # it wants scores near 1, which only calibration makes log odds
    gives_log_odds: bool = False
    step_hessian: float = 1.0  # what an online step assumes, so as not to overshoot
    steepest_gradient: float = 16.0  # online, a wild row's gradient is cut to this
    longest_move: float = math.inf  # of a score, by one online step of the linear term
    has_wild_gradients: bool = False  # one honest row can throw plain stochastic steps far off
    has_free_level: bool = False  # scores that are scaled need another constant than the prior
    link: Link = IDENTITY
    target_scaling: TargetScaling = TargetScaling()
    target_range: RangeName | None = None

    @property
    def code(self) -> compiled.LossCode:
        return compiled.LossCode(self.kind, self.parameter)

    @property
    def outlying_share(self) -> float:
        """The largest share of the rows that may be capped as far targets."""
        return 1.0

    def measure(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's loss in the user's units, if the loss has a `figure`."""
        raise NotImplementedError

    def best_constant(self, mean: float, targets: np.ndarray, weights: np.ndarray) -> float:
        """The one prediction for all these rows, beside which `evaluate` shows a model."""
        return mean

    def hessian(self, loss_per_score: float) -> float:
        """The mean second derivative, for a model with this mean loss."""
        return 1.0

    def scaled_alpha(self, alpha: float | None, target_scale: float) -> float | None:
        """The L2 strength that does to the encoded target what `alpha` does to the user's."""
        return alpha

    def total_weights(self, block: Block) -> np.ndarray:
        """Return the float64 weights under which the rows' targets add up to the user's total."""
        weights = block.weights.astype(np.float64)
        if block.exposure is None:
            return weights
        return weights * block.exposure ** (self.parameter - 1)  # see rows/exposure.py

    @abstractmethod
    def prior(self, sample: Block, class_totals: np.ndarray, n_rows: int) -> np.ndarray:
        """The float32 scores that suit a row about which nothing is known."""

    @abstractmethod
    def squared_errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's: in the value, or in the probabilities (the Brier score)."""

    def errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's validation error, by which training stops and terms are chosen."""
        return self.squared_errors(scores, targets)

    def recorded(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's loss as a history shows it. Classes' scores are log odds."""
        return self.errors(scores, targets) / 2

    def steadiness(self, scores: np.ndarray) -> np.ndarray | float:
        """Factors on the rows' weights that even out the noise which such scores suggest."""
        return 1.0

    def influence(self, sizes: np.ndarray) -> np.ndarray | float:
        """Factors on the rows' weights, so that no single error of these sizes decides a choice."""
        return 1.0

    def dispersion(self, gradients: np.ndarray, hessians: np.ndarray) -> float:
        """How much noisier these `derivatives` are than a likelihood's. Penalties grow with it."""
        return 1.0

    @abstractmethod
    def derivatives(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Derivatives:
        """Return weighted gradients and Hessians. Here all arrays are float32 (scores, rows)."""

    @abstractmethod
    def best_shares(
        self,
        stack: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        start: np.ndarray,
        precision: float,
    ) -> np.ndarray:
        """The shares in which to add several models' scores; see blending.py."""


@dataclass(frozen=True)
class ClassLoss(Loss):
    task, wildest_score = "classification", 1000

    # It bends only at rows near the boundary, whose share falls with the loss.
    hessian_per_loss: float | None = None
    largest_hessian: float = 1.0

    def hessian(self, loss_per_score: float) -> float:
        if self.hessian_per_loss is None:
            return self.largest_hessian
        return min(max(loss_per_score * self.hessian_per_loss, 1e-12), self.largest_hessian)

    def prior(self, sample: Block, class_totals: np.ndarray, n_rows: int) -> np.ndarray:
        logs = np.log(class_totals / class_totals.sum() + 0.5 / n_rows).astype(np.float32)
        return np.diff(logs) if len(logs) == 2 else logs - logs.mean()

    def squared_errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        residuals = blending.probabilities(blending.by_class(scores))
        residuals[targets.astype(np.intp), np.arange(len(scores))] -= 1
        return np.square(residuals).sum(axis=0)

    def recorded(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        chances = blending.probabilities(blending.by_class(scores))
        return -np.log(np.maximum(chances[targets.astype(np.intp), np.arange(len(scores))], 1e-15))

    def derivatives(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Derivatives:
        """Always the log loss's, since the blend calibrates every part to log odds."""
        if len(scores) == 1:
            chances, wanted = 0.5 * scores, targets
            np.tanh(chances, out=chances)
            chances *= 0.5
            chances += 0.5
        else:
            chances = blending.probabilities(scores)
            wanted = targets == np.arange(len(scores), dtype=np.float32)[:, None]
        # Boosting calls this for every tree, so it makes as few arrays as it can.
        gradients, hessians = chances - wanted, 1 - chances
        gradients *= weights
        hessians *= chances
        hessians *= weights
        return gradients, hessians

    best_shares = staticmethod(blending.most_likely)


@dataclass(frozen=True)
class ValueLoss(Loss):
    task, wildest_score = "regression", 10

    def prior(self, sample: Block, class_totals: np.ndarray, n_rows: int) -> np.ndarray:
        return np.full(1, np.average(sample.targets, weights=sample.weights + 1e-30), np.float32)

    def squared_errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.square(scores[:, 0] - targets)

    def best_shares(
        self,
        stack: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        start: np.ndarray,
        precision: float,
    ) -> np.ndarray:
        # A row counts by its error, and by how far the models disagree on it.
        sizes = np.square(stack[:-1, :, 0] - targets).max(axis=0)
        return blending.least_squares(
            stack, targets, weights * self.influence(sizes), start, precision
        )

    def steadiness(self, scores: np.ndarray) -> np.ndarray | float:
        """In a long tail noise grows with the value. The target has no say, so no mean shifts."""
        sizes = np.abs(scores[:, 0] - np.median(scores))
        usual = _TAIL * np.mean(sizes) + 1e-30
        return 1 / (1 + np.square(sizes / usual))

    def influence(self, sizes: np.ndarray) -> np.ndarray | float:
        """The few largest count as the next one does."""
        rank = max(len(sizes) - 3 - len(sizes) // 1000, len(sizes) // 2)
        bound = np.partition(sizes, rank)[rank] + 1e-30
        return bound / np.maximum(sizes, bound)

    def derivatives(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Derivatives:
        return (scores - targets) * weights, weights[None]


@dataclass(frozen=True)
class HuberLoss(ValueLoss):
    def prior(self, sample: Block, class_totals: np.ndarray, n_rows: int) -> np.ndarray:
        return np.full(1, np.median(sample.targets), np.float32)

    def errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        residuals = np.sqrt(self.squared_errors(scores, targets))
        within = np.minimum(residuals, compiled.HUBER_DELTA)
        return within * (2 * residuals - within)

    def derivatives(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Derivatives:
        reweighted = weights / np.maximum(np.abs(scores - targets) / compiled.HUBER_DELTA, 1)
        return (scores - targets) * reweighted, reweighted

    def best_shares(
        self,
        stack: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        start: np.ndarray,
        precision: float,
    ) -> np.ndarray:
        shares = start
        for _ in range(blending.NEWTON_STEPS):  # reweighted least squares
            residuals = np.abs(shares @ stack[:, :, 0] - targets)
            reweighted = weights / np.maximum(residuals / compiled.HUBER_DELTA, 1)
            shares = blending.least_squares(stack, targets, reweighted, start, precision)
        return shares


@dataclass(frozen=True)
class MeasuredLoss(ValueLoss):
    """One that users judge a model by, so that `evaluate` reports it."""

    steepest_gradient: float = 1000.0  # a rare value, or a row beyond a far quantile, pulls hard
    has_free_level: bool = True

    def best_shares(
        self,
        stack: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        start: np.ndarray,
        precision: float,
    ) -> np.ndarray:
        if self.has_wild_gradients:
            sizes = np.max([self.errors(scores, targets) for scores in stack[:-1]], axis=0)
            weights = weights * self.influence(sizes)
        terms = partial(self.derivatives, targets=targets, weights=weights)
        return blending.by_newton(stack, terms, start, precision)

    def steadiness(self, scores: np.ndarray) -> np.ndarray | float:
        """It already allows for noise that grows with the value."""
        return 1.0


@dataclass(frozen=True)
class DevianceLoss(MeasuredLoss):
    """Of a Tweedie distribution, whose variance goes with its mean to the power `parameter`."""

    figure = "deviance"

    steepest_gradient: float = 100.0
    longest_move: float = 1.0
    has_wild_gradients: bool = True
    link: Link = LOG_LINK
    target_range: RangeName | None = "non-negative"

    def __post_init__(self) -> None:
        object.__setattr__(self, "target_scaling", TargetScaling(variance_power=self.parameter))

    def scaled_alpha(self, alpha: float | None, target_scale: float) -> float | None:
        return alpha and alpha / target_scale ** (2 - self.parameter)

    def prior(self, sample: Block, class_totals: np.ndarray, n_rows: int) -> np.ndarray:
        return np.log(np.maximum(super().prior(sample, class_totals, n_rows), _LEAST_MEAN))

    def measure(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        power, is_positive = self.parameter, targets > 0
        ratios = np.divide(targets, predictions, np.zeros(len(targets)), where=is_positive)
        if power in (1, 2):
            logs = np.log(ratios, np.zeros(len(targets)), where=is_positive)
            halves = 1 - ratios + ratios * logs if power == 1 else ratios - 1 - logs
        else:
            halves = 1 / (2 - power) + (ratios - ratios ** (2 - power) / (2 - power)) / (power - 1)
        return 2 * np.maximum(halves, 0) * predictions ** (2 - power)

    def squared_errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The squares of the deviance residuals."""
        return self.measure(self.link.inverse(scores[:, 0].astype(np.float64)), targets)

    def dispersion(self, gradients: np.ndarray, hessians: np.ndarray) -> float:
        """Pearson's. With the mean as the unit, one claim in twenty rows gives about 20."""
        return max(float(np.vdot(gradients, gradients) / (hessians.sum() + 1e-30)), 1.0)

    def derivatives(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Derivatives:
        """The Hessian mixes the mean and the target. With some of each, steps are bounded."""
        means, share = self.link.inverse(scores), min(max(self.parameter - 1, 0.1), 0.5)
        weights = weights * means ** (1 - self.parameter)
        gradients = (means - targets) * weights
        return gradients, means * weights - share * gradients


@dataclass(frozen=True)
class PinballLoss(MeasuredLoss):
    """Its minimum is at the quantile `parameter`."""

    figure = "pinball"

    @property
    def outlying_share(self) -> float:
        """The quantile must not be among the capped rows."""
        return min(self.parameter, 1 - self.parameter) / 2

    def prior(self, sample: Block, class_totals: np.ndarray, n_rows: int) -> np.ndarray:
        return np.full(1, self.best_constant(0, sample.targets, sample.weights), np.float32)

    def best_constant(self, mean: float, targets: np.ndarray, weights: np.ndarray) -> float:
        order = np.argsort(targets)
        below = np.cumsum(weights[order], dtype=np.float64)
        return float(targets[order[np.searchsorted(below, self.parameter * below[-1])]])

    def measure(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        residuals = targets - predictions
        return np.maximum(self.parameter * residuals, (self.parameter - 1) * residuals)

    def errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.measure(scores[:, 0], targets) * (2 / self._deviation)

    def derivatives(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Derivatives:
        """The loss's Hessian is zero, so that of the parabola which touches it is used."""
        residuals = scores - targets
        sizes = np.abs(residuals)
        gradients = (np.sign(residuals) + (1 - 2 * self.parameter)) * (
            weights * (0.5 / self._deviation)
        )
        return gradients, np.abs(gradients) / np.maximum(sizes, _NEAR * sizes.mean() + 1e-6)

    @property
    def _deviation(self) -> float:
        """Of the gradient. Training divides by it, so that its rates suit every quantile."""
        return math.sqrt(self.parameter * (1 - self.parameter))


LOG = ClassLoss(
    "log",
    compiled.LOG,
    {"linear": 0.03},
    has_bounded_gradient=True,
    gives_log_odds=True,
    step_hessian=0.25,
    hessian_per_loss=0.5,
    largest_hessian=0.25,
)
SQUARED_HINGE = ClassLoss(
    "squared_hinge",
    compiled.SQUARED_HINGE,
    {"linear": 0.3, "svc": 0.25},
    has_margin=True,
    hessian_per_loss=4,
    largest_hessian=2,
)
HINGE = ClassLoss(
    "hinge",
    compiled.HINGE,
    {"linear": 0.03, "svc": 0.005},
    is_smooth=False,
    has_bounded_gradient=True,
    has_margin=True,
)
SQUARED = ValueLoss("squared", compiled.SQUARED)
HUBER = HuberLoss(
    "huber", compiled.HUBER, has_bounded_gradient=True, target_scaling=TargetScaling(by_bulk=True)
)
POISSON = DevianceLoss("poisson", compiled.DEVIANCE, parameter=1.0)
GAMMA = DevianceLoss(
    "gamma", compiled.DEVIANCE, parameter=2.0, target_range="positive", steepest_gradient=20.0
)
TWEEDIE = DevianceLoss("tweedie", compiled.DEVIANCE, parameter=Settings.power, setting="power")
QUANTILE = PinballLoss(
    "quantile",
    compiled.PINBALL,
    parameter=Settings.quantile,
    setting="quantile",
    is_smooth=False,
    has_bounded_gradient=True,
    target_scaling=TargetScaling(by_bulk=True),
)
LOSSES = {
    loss.name: loss
    for loss in (LOG, SQUARED_HINGE, HINGE, SQUARED, HUBER, POISSON, GAMMA, TWEEDIE, QUANTILE)
}


def loss_of(settings: Settings) -> Loss:
    """The one named, or the default for the kind of model and the task."""
    if settings.loss is not None:
        loss = LOSSES[settings.loss]
        return replace(loss, parameter=getattr(settings, loss.setting)) if loss.setting else loss
    if settings.kind == "svc":
        return SQUARED_HINGE
    return SQUARED if settings.task == "regression" else LOG


def settled(settings: Settings, task: Task) -> Settings:
    """The settings with the task that the data has shown, and the loss that follows."""
    settings = replace(settings, task=task)
    return replace(settings, loss=loss_of(settings).name)
