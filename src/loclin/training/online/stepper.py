"""The online rates, and the call of the kernel."""

import numpy as np

from loclin.kernels.interactions.products import NOISE_STARTS, Products
from loclin.kernels.local.records import Rates
from loclin.kernels.online.arrays import Rules, Scratch
from loclin.kernels.online.follow import follow
from loclin.kernels.online.low_rank import OnlineLowRank
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.direct import Direct
from loclin.kernels.runtime.simd import LANES, padded
from loclin.losses.losses import loss_of
from loclin.model.model import Model
from loclin.model.online import Plan
from loclin.model.terms.basis import features
from loclin.settings import InverseTime, Settings
from loclin.training.local.recipe import RATES
from loclin.training.local.sets import workspace
from loclin.training.online.state import OnlineState

_LINEAR_RATES = {"local": 0.2, "linear": 0.5}
_LOCAL_RATE = 4.0
_DRIFT_RATES = 0.1, 0.5, 3.0, 20.0, 150.0  # the best one differs a hundredfold between streams
# Wide rows have a few small values in many columns, and z holds little of them. The linear term
# then learns so many times faster, and the local models so many times slower.
_WIDE = 30
_SLOWEST = 0.003
_SLOWER_WITH_IDS = 0.3  # of the linear term's rate, as its noise hides the products' signal
_SMALL_SCORES = 0.2  # times the weights' rates, for the losses that want scores near 1
_SMALL_LOG = 0.5  # under a log link, a category's steps grow once its weight is past this
_CALIBRATION_RATE = 0.2
_MADE_UP_CELLS = 256
_EMBEDDING_RATE, _PAIR_RATE = 0.3, 0.05
_NOISE = aligned(np.random.default_rng(0).standard_normal(NOISE_STARTS + LANES))
_NO_VALUES = np.zeros(0, np.float32)
# Passing the products' arrays would take a tenth of a row's time, so streams of numbers do without.
_follow, _follow_with_products = Direct(follow), Direct(follow)


def linear_rates(settings: Settings) -> np.ndarray:
    return np.array(_DRIFT_RATES if settings.track_drift else [_LINEAR_RATES[settings.kind]])


class OnlineStepper:
    """Made for the state's classes and the rows at the last stop. Features and anchors may grow."""

    def __init__(self, model: Model, state: OnlineState, plan: Plan, n_rows: int) -> None:
        settings, encoder, local = model.settings, model.encoder, model.local
        loss = loss_of(settings)
        if (alpha := loss.scaled_alpha(settings.alpha, encoder.target.scale)) is None:
            alpha = plan.penalty / max(n_rows, 1)
        self._state, self._local_basis = state, local.basis if local else None
        n_sets, budget, room, width = state.sets.weights.shape
        self._n_scores = len(state.slots) if state.has_many_classes else room
        share = 1.0 if loss.gives_log_odds else _SMALL_SCORES
        wide = _WIDE if encoder.wide else 1
        # Embeddings learn ids with less noise, so the local models slow down as ids dominate.
        id_share = state.n_fields / max(state.n_fields + encoder.n_dense, 1)
        pace = max(1 - id_share, _SLOWEST) / wide
        rates = RATES[encoder.task]._replace(
            weights=_LOCAL_RATE * share * pace,
            biases=1.2 * share * pace,
            anchors=0.6,
            metric=0.4,
            dense_projection=0.15,
            sparse_projection=0.15,
            projection_start=10.0,
            weight_start=0.3,
            memory=1.0,  # sums shrink only at stops, and only under drift
            projection_memory=1.0,
            decay=alpha * budget,
        )
        self._rates = Rates(*map(np.float32, rates))  # type: ignore[arg-type]
        rate, rate_multiplier, slowing = settings.learning_rate, 1.0, 0.0
        if isinstance(rate, InverseTime):
            slowing = 1 / rate.c2
            rate = rate.c1 * slowing
        if not isinstance(rate, str):
            usual = _LOCAL_RATE if plan.rate_is_local else _LINEAR_RATES[settings.kind]
            rate_multiplier = rate / (usual * share)
        has_temperature = settings.kind == "local" or loss.has_margin
        is_plain_value = not (model.is_classifier or loss.target_scaling.is_relative)
        small_weight = _LINEAR_RATES[settings.kind] * share * wide  # one step's reach
        if not is_plain_value:
            small_weight = np.inf if model.is_classifier else _SMALL_LOG * wide
        self._rules = Rules(
            loss=loss.code,
            has_classes=model.is_classifier,
            # A relative target has honest values far out, and the intercept follows its level.
            watches_target=is_plain_value,
            hessian=loss.step_hessian,
            steepest=loss.steepest_gradient,
            longest_move=loss.longest_move,
            small_weight=small_weight,
            seed=settings.seed,
            n_common=plan.n_settled - encoder.n_dense,
            intercept_feature=float(settings.fit_intercept),
            alpha=float(alpha),
            rate_multiplier=rate_multiplier,
            slowing=slowing,
            growth=budget / plan.budget_rows**0.5,
            calibration=_CALIBRATION_RATE * has_temperature,
            tracks_drift=settings.track_drift,
            signs=state.design.signs,
            # A basis has left them out already.
            unprojected=state.design.signs[: 0 if self._local_basis else None, 0].copy(),
            first_leaf=state.design.first_leaf,
            leaf_order=state.design.leaf_order,
        )
        k = local.n_neighbors if local else 0
        self._work = workspace((k + 1, room, width), k, max(plan.used_width, 1))
        n_rates, distances = len(state.stream.regrets), aligned_zeros(n_sets + 1, budget)
        self._scratch = Scratch(
            linear_rates=linear_rates(settings) * share * wide * (1 - _SLOWER_WITH_IDS * id_share),
            shares=np.zeros(n_rates),
            by_rate=aligned_zeros(n_rates + 1, self._n_scores),
            by_set=aligned_zeros(n_sets + 1, padded(room)),
            local=aligned_zeros(self._n_scores),
            distances=distances,
            distance_bits=distances.view(np.uint32),
            made_up=Rows(
                aligned_zeros(1, state.design.n_dense),
                np.zeros(2, np.int64),
                np.zeros(_MADE_UP_CELLS, np.int32),
                aligned_zeros(_MADE_UP_CELLS),
            ),
        )
        self._vectors = aligned_zeros(1 + room, state.n_fields, LANES)
        self._low_rank_scratch = (
            np.zeros((state.n_fields, 1), np.int32),
            aligned_zeros(room),
            aligned_zeros(room),
        )
        self._link_low_rank()

    def _link_low_rank(self) -> None:
        """The state replaces its arrays when they grow."""
        arrays, self._linked = self._state.arrays, self._state.stream
        arrays = arrays | {"vectors": self._vectors, "noise": _NOISE}
        products = Products._make(arrays[name] for name in Products._fields)
        scratch, rates = self._low_rank_scratch, (_EMBEDDING_RATE, _PAIR_RATE)
        low_rank = OnlineLowRank(products, arrays["factor_of"], *scratch, arrays["gate"], *rates)
        self._low_rank = low_rank if len(low_rank.levels) else None

    def __call__(
        self,
        rows: Rows,
        targets: np.ndarray = _NO_VALUES,
        row_weights: np.ndarray = _NO_VALUES,
        losses: np.ndarray = _NO_VALUES,
    ) -> np.ndarray:
        """Score each encoded row. Given targets, a row is learned once it has been scored.

        A class is given as its slot in the state; scores are in the order of the classes.
        """
        scores = np.empty((len(rows.dense), self._n_scores), np.float32)
        if self._linked is not self._state.stream:
            self._link_low_rank()
        (_follow_with_products if self._low_rank else _follow).call(
            self._state.sets,
            self._state.stream,
            self._rules,
            self._rates,
            self._work,
            self._scratch,
            self._low_rank,
            rows,
            self._state.design.features(rows),
            features(self._local_basis, rows),
            targets,
            row_weights,
            scores,
            losses,
        )
        state = self._state
        return scores.take(state.slots, axis=1) if state.has_many_classes else scores
