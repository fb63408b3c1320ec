"""The arrays that learn online, with room to grow, and the terms that they amount to."""

from dataclasses import replace
from typing import Any

import numpy as np

from loclin.columns.keys import column_of, is_category
from loclin.kernels.interactions.products import SQUARES
from loclin.kernels.local.records import AnchorSet
from loclin.kernels.online import arrays as records
from loclin.kernels.online.arrays import ANCHORS, SHARPNESS, SHARPNESS_SQUARES, Stream
from loclin.kernels.online.low_rank import GRADIENT, LEAST_SHARE, SHARE
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.model.model import Model, Terms, term_of
from loclin.model.online import OptimizerState
from loclin.model.terms.basis import feature_counts
from loclin.model.terms.local.term import LocalModels
from loclin.model.terms.low_rank import LowRank
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import Factors
from loclin.training.interactions.fields import NO_FIELDS, plain_factors
from loclin.training.online.anchors import move_anchors
from loclin.training.online.design import Design

# The axes that grow: a for anchors, c for scores, k for classes, and for features f (after the
# intercept), p (projected) and e (sparse ones, which have embeddings).
_AXES = {
    "projection": ".p.",
    "anchors": ".a.",
    "metric": ".a.",
    "weights": ".ac.",
    "biases": ".ac",
    "weight_squares": ".ac",
    "anchor_squares": ".a.",
    "projection_squares": ".p",
    "linear": "f.c",
    "linear_squares": "fc",
    "masses": ".ak",
    "class_rows": "k",
    "surprises": "k",
    "old_linear": "fc",
    "old_weights": ".ac.",
    "old_biases": ".ac",
    "factor_of": "e",
    "embeddings": "e.",
    "level_state": "e.",
    "pair_weights": "c...",
}
_OLD = "old_linear", "old_weights", "old_biases"
_BY_SCORE = "weights", "biases", "linear", "pair_weights", *_OLD
_PRODUCT_SUMS = "level_state", "pair_squares"
_SUMS = (
    "weight_squares",
    "anchor_squares",
    "projection_squares",
    "linear_squares",
    "masses",
)
# Under drift, at each stop. An id's rows are few, so its sum fades slowly, and never to nothing.
_LEVEL_MEMORY, _LEAST_LEVEL_SQUARES, _EMBEDDING_MEMORY = 0.95, 0.1, 0.994
_SQUARE_A_ROW = 3.0  # what a fit's passes are taken to have added to a sum of squared gradients
_SQUARE_A_VISIT = 0.1
_VALIDATED_GATE = 1, -100, 100  # a fit's held-out rows have set the products' size already
_NEW_CLASS_SCORE = -2.0
_FEW_CLASSES = 16  # up to here they are kept in order; later ones take the next spare slot


def round_target_range(moments: np.ndarray) -> None:
    """Round the least and greatest target to four bits, since each is one row's own.

    Rounding keeps their order, so it is the same whether it is done at each save or only at use.
    """
    fractions, exponents = np.frexp(moments[records.LOW : records.CLIPPED, -1:])
    moments[records.LOW : records.CLIPPED, -1:] = np.ldexp(np.round(16 * fractions), exponents - 4)


class OnlineState:
    """Its arrays are the fields of AnchorSet, with a leading axis of sets, and those of Stream.

    `slots` has the place in them of each class, so that a new class moves no other.
    """

    def __init__(self, model: Model, n_rates: int, n_watched: int) -> None:
        """Take up a model: with its own sums if it has learned online, or else as a fit left it."""
        self.design, self.local, online = Design(model), model.local, model.online
        if n_watched and not self.design.is_plain:
            raise ValueError("scales cannot move under derived features")
        self.arrays = _starting_arrays(model, self.design, n_rates, n_watched)
        self.sizes = {axis: self._room(axis) for axis in "fp"}
        self._take_up(term_of(model.terms, LowRank), model.encoder, model.n_rows)
        for name, saved in online.optimizer._asdict().items() if online else ():
            fresh = self.arrays[name]
            if saved is None or (name in ("linear", "regrets") and saved.size != fresh.size):
                continue  # as when track_drift has been switched
            if (saved.shape, saved.dtype) != (fresh.shape, fresh.dtype):
                raise ValueError(f"{name} has the wrong shape")
            if np.isnan(saved).any() or (name == "gauges" and abs(saved[SHARPNESS]) > 100):
                raise ValueError(f"{name} is out of range")
            fresh[...] = saved
        if not LEAST_SHARE <= (share := self.arrays["gate"][SHARE]) <= 1:
            raise ValueError("gate is out of range")
        self.arrays["pair_weights"] /= share
        self.arrays["counts"][:] = model.n_rows, model.n_anchors
        in_order = np.arange(len(model.encoder.classes))
        self.slots = online.slots.astype(np.int64) if online else in_order
        expected = np.sort(self.slots) if len(in_order) > _FEW_CLASSES else self.slots
        if not np.array_equal(expected, in_order):
            raise ValueError("the classes' slots do not fit them")
        if self.has_many_classes:
            for name, at in _along("c") + _along("k"):
                self.arrays[name] = self.arrays[name].take(np.argsort(self.slots), at)
            self._allow_classes(len(self.slots))
        self._link()

    @property
    def has_many_classes(self) -> bool:
        return len(self.slots) > _FEW_CLASSES

    @property
    def class_rows(self) -> np.ndarray:
        return self.stream.class_rows[self.slots]

    @property
    def n_fields(self) -> int:
        return len(self.arrays["pair_squares"])

    def start_low_rank(self, fields: Factors, encoder: Encoder) -> None:
        self._take_up(LowRank.untrained(fields, self.stream.linear.shape[2]), encoder, 0)
        self._link()

    def _take_up(self, term: LowRank | None, encoder: Encoder, n_rows: int) -> None:
        """AdaGrad's sums are estimated as if each field's levels had shared the rows equally."""
        term = term or LowRank.untrained(NO_FIELDS, encoder.n_scores)
        factor_of, count = term.factors.factor_of, term.factors.count
        self.sizes["e"] = size = encoder.n_sparse * bool(count)
        keys, spare = encoder.keys[encoder.n_dense :][: len(factor_of)], size - len(factor_of)
        is_level = (factor_of >= 0) & is_category(keys)
        self._field_of_column = np.full(len(encoder.schema.text_columns) + 1, -1)
        self._field_of_column[column_of(keys[is_level])] = factor_of[is_level]
        level_state = aligned_zeros(size, 2)
        visits = n_rows / np.bincount(factor_of + 1)[factor_of + 1] * term.embeddings.any(axis=1)
        level_state[: len(factor_of), 0] = _SQUARE_A_VISIT * visits
        self.arrays |= {
            "factor_of": np.pad(factor_of, (0, spare), constant_values=-1),
            "embeddings": aligned(np.pad(term.embeddings, [(0, spare), (0, 0)])),
            "pair_weights": aligned(term.pair_weights),
            "level_state": level_state,
            "gate": np.array(_VALIDATED_GATE if n_rows else (LEAST_SHARE, 0, 0), float),
            "pair_squares": aligned(np.full((count, count), _SQUARE_A_VISIT * n_rows)),
        }

    def terms(self) -> Terms:
        regrets = self.stream.regrets
        shares = np.exp(np.maximum(regrets.min() - regrets, -30))
        mixed = np.einsum("frc,r->fc", self._in_use("linear"), shares / shares.sum())
        terms = self.design.terms(mixed.astype(np.float32))
        if self.n_fields:
            fields = plain_factors(self._in_use("factor_of").copy())
            embeddings, pair_weights = (aligned(self._in_use(name)) for name in LowRank.learned)
            pair_weights *= self.arrays["gate"][SHARE]
            terms += (LowRank(fields, embeddings, pair_weights),)
        if not self.local:
            return terms
        arrays: Any = {name: aligned(self._in_use(name)) for name in LocalModels.learned}
        return *terms, replace(self.local, **arrays)

    def optimizer(self) -> OptimizerState:
        """Return all that the terms do not hold."""
        arrays: Any = {name: self._in_use(name).copy() for name in OptimizerState._fields}
        round_target_range(arrays["moments"])
        is_stale = self.stream.surprises[self.slots] <= records.LOPSIDED
        has_one_rate = len(self.stream.regrets) == 1
        for name in _OLD:
            if is_stale.all() or not has_one_rate:
                arrays[name] = None
            elif len(self.slots) > 2:
                np.moveaxis(arrays[name], _AXES[name].index("c"), 0)[is_stale] = 0
        arrays |= dict.fromkeys(() if self.n_fields else (*_PRODUCT_SUMS, "gate"))
        return OptimizerState(**arrays | ({"linear": None} if has_one_rate else {}))

    def allow_anchors(self, count: int) -> None:
        self._pad("a", count)

    def add_features(self, keys: np.ndarray, *, projected: bool) -> None:
        for axis in self._feature_axes(projected):
            size = self.sizes[axis] + len(keys)
            if size > self._room(axis):
                self._pad(axis, size * 3 // 2)
            self.sizes[axis] = size
        if self.n_fields:
            columns = np.where(is_category(keys), column_of(keys), -1)
            self._filled("factor_of")[-len(keys) :] = self._field_of_column[columns]

    def _feature_axes(self, projected: bool) -> str:
        return "f" + "p" * projected + "e" * bool(self.n_fields)

    def keep_last_features(self, kept: np.ndarray, *, projected: bool) -> None:
        """Of the last len(kept) features, keep those that it marks."""
        for axis in self._feature_axes(projected):
            places = np.flatnonzero(np.append(np.ones(self.sizes[axis] - len(kept), bool), kept))
            self.sizes[axis] = len(places)
            for name, at in _along(axis):
                array = self.arrays[name].take(places, at)
                self.arrays[name] = aligned(array) if array.dtype == np.float32 else array
        self._link()

    def add_class(self, place: int, are_log_odds: bool, has_intercept: bool) -> None:
        """The new class starts below the others, whose scores keep their meaning."""
        n_classes = len(self.slots)
        slot = place if n_classes < _FEW_CLASSES else n_classes
        if n_classes < _FEW_CLASSES:
            self._insert_class(slot, are_log_odds)
        else:
            self._append_class(are_log_odds)
        intercepts = self.arrays["linear"][0]
        if n_classes > 1:
            intercepts[:, slot] += _NEW_CLASS_SCORE * has_intercept
        else:  # nothing has been learned yet
            lead = np.log1p(self.arrays["class_rows"].sum()) if are_log_odds else 1
            intercepts[...] = (-lead if place else lead) * has_intercept
        self.slots = np.insert(self.slots + (self.slots >= slot), place, slot)
        self._link()

    def count_as(self, n_rows: int) -> None:
        """Let the rows that were learned stand for so many."""
        self.stream.moments[: records.LOW] *= n_rows / self.stream.counts[records.ROWS]
        self.stream.counts[records.ROWS] = n_rows

    def forget(self, share: float) -> None:
        """Scale down the sums, so that steps stop shrinking and unused anchors show."""
        for name in _SUMS:
            self.arrays[name] *= share
            self.arrays[name][self.arrays[name] < 1e-20] = 0  # denormal numbers are slow
        self.stream.gauges[SHARPNESS_SQUARES] *= share
        squares = self.arrays["level_state"][:, SQUARES]
        squares[squares > _LEAST_LEVEL_SQUARES] *= _LEVEL_MEMORY
        embeddings = self.arrays["embeddings"]
        embeddings[np.abs(embeddings) > 1e-3] *= _EMBEDDING_MEMORY  # old tastes fade

    def settle(self) -> None:
        """Rows that were already right leave no gradient, yet they too are evidence."""
        least = _SQUARE_A_VISIT * self.stream.masses.sum(axis=2, keepdims=True)
        np.maximum(self.sets.weight_squares, least, out=self.sets.weight_squares)

    def rescale_features(self, shifts: np.ndarray, factors: np.ndarray, tracks_drift: bool) -> None:
        """Follow the dense features from x to (x − shifts) / factors.

        The linear term's scores stay as they were. A column's reach in z follows its new scale
        instead, or one that had grown would go on drowning the others, and the anchors move along.
        """
        linear, dense = self.stream.linear, slice(1, 1 + len(shifts))
        linear[0] += np.einsum("f,frc->rc", shifts, linear[dense])
        linear[dense] *= np.minimum(factors, records.REACH)[:, None, None]  # it saw clipped values
        self.stream.linear_squares[dense] /= np.maximum(factors, 1)[:, None] ** 2
        self.stream.old_linear[...] = linear[:, 0]
        if tracks_drift:  # the anchors keep their spread, for the rows to come
            factors = np.ones_like(factors)
        if n_anchors := self.stream.counts[ANCHORS]:
            for projection, anchors in zip(self.sets.projection, self.sets.anchors, strict=True):
                move_anchors(anchors[:n_anchors], projection[: len(shifts)], shifts, factors)

    def rescale_target(self, shift: float, factor: float) -> None:
        self.stream.linear[0] -= shift
        for name in _BY_SCORE:
            self.arrays[name] /= factor
        for name in (*_PRODUCT_SUMS, *_SUMS[:-1]):
            self.arrays[name] /= max(factor, 1) ** 2
        self.arrays["gate"][GRADIENT:] /= max(factor, 1) ** 2  # the share has no unit

    def _insert_class(self, slot: int, are_log_odds: bool) -> None:
        arrays, n_classes = self.arrays, len(self.slots)
        for name, at in _along("c") if n_classes > 1 else ():
            array = arrays[name]
            if n_classes == 2:  # one score spoke for both
                halves = np.array([-1, 1]) / (1 + are_log_odds) if name in _BY_SCORE else np.ones(2)
                array = array * np.expand_dims(halves, tuple(range(1, array.ndim - at)))
            usual = array.mean(axis=at) if name in _BY_SCORE and are_log_odds else 0
            arrays[name] = aligned(np.insert(array, slot, usual, at))
        for name, at in _along("k"):
            arrays[name] = np.insert(arrays[name], slot, 0, at)

    def _append_class(self, are_log_odds: bool) -> None:
        """A few of the classes stand for all in the mean, so the cost does not grow with them."""
        slot = len(self.slots)
        if slot == self._room("k"):
            self._allow_classes(slot + 1)
        few = np.arange(_FEW_CLASSES) * slot // _FEW_CLASSES
        for name in ("weights", "biases", "linear") if are_log_odds else ():
            by_class = np.moveaxis(self._filled(name), _AXES[name].index("c"), 0)
            by_class[slot] = by_class[few].mean(axis=0)

    def _allow_classes(self, count: int) -> None:
        """Up to an eighth more. The room follows from the count, so a reload changes no sum."""
        step = 2 ** (count.bit_length() - 4)
        for axis in "ck":
            self._pad(axis, -(-count // step) * step)

    def _in_use(self, name: str) -> np.ndarray:
        """Return the filled part, with the classes in order."""
        array = self._filled(name)
        for at, axis in enumerate(_AXES.get(name, "") if self.has_many_classes else ""):
            if axis in "ck":
                return array.take(self.slots, at)
        return array

    def _filled(self, name: str) -> np.ndarray:
        """Return a view without the spare anchors and features."""
        sizes = self.sizes | {"a": self.arrays["counts"][ANCHORS]}
        return self.arrays[name][tuple(slice(sizes.get(axis)) for axis in _AXES.get(name, ""))]

    def _room(self, axis: str) -> int:
        name, at = _along(axis)[0]
        return self.arrays[name].shape[at]

    def _pad(self, axis: str, size: int) -> None:
        for name, at in _along(axis):
            array = self.arrays[name]
            shape = *array.shape[:at], size, *array.shape[at + 1 :]
            larger = (
                aligned_zeros(*shape) if array.dtype == np.float32 else np.zeros(shape, array.dtype)
            )
            filled = self._filled(name)
            larger[tuple(map(slice, filled.shape))] = filled
            self.arrays[name] = larger
        self._link()

    def _link(self) -> None:
        self.sets = AnchorSet(*(self.arrays[name] for name in AnchorSet._fields))
        self.stream = Stream(*(self.arrays[name] for name in Stream._fields))


def _along(axis: str) -> list[tuple[str, int]]:
    return [(name, axes.index(axis)) for name, axes in _AXES.items() if axis in axes]


def _starting_arrays(
    model: Model, design: Design, n_rates: int, n_watched: int
) -> dict[str, np.ndarray]:
    """AdaGrad's sums are estimated from the number of rows seen, so new rows count no more."""
    encoder, local, n_rows, terms = model.encoder, model.local, model.n_rows, design.weights()
    n_dense, n_sparse, n_scores = design.n_dense, len(terms) - 1 - design.n_dense, terms.shape[1]
    # Without local models the kernel still wants their arrays: one set, with no anchors.
    empty = (1, 0, 0), (1, 0, 0), (1, 0, 0), (1, 0, n_scores, 0), (1, 0, n_scores)
    arrays = local.arrays.values() if local else map(np.zeros, empty)
    projection, anchors, metric, weights, biases = arrays
    n_sets, n_anchors, _, width = weights.shape
    seen = _SQUARE_A_ROW * n_rows
    seen_sparse = seen / (max(n_sparse, 1) if encoder.wide else 10)
    by_feature = np.repeat([seen, seen_sparse], [1 + n_dense, n_sparse]) / 30
    by_feature[: 1 + n_dense] += 1e4 * encoder.wide  # its high rate is for the sparse features
    n_local = feature_counts(local.basis if local else None, encoder.n_dense, 0)[0]
    if n_anchors and not projection.size:
        projection = np.tile(np.eye(n_local, width), (n_sets, 1, 1))
    if n_anchors and n_rows and not (model.online or model.settings.is_default_model):
        # The convex solvers leave z unscaled.
        unit = np.sqrt(metric.mean())
        projection, anchors = projection * unit, anchors * unit
        metric, weights = metric / unit**2, weights / unit
    lengths = np.linalg.norm(projection[:, : n_local or None], axis=2)
    by_anchor = seen / max(n_anchors, 1)
    n_classes = len(encoder.classes)
    class_rows = model.class_rows.copy()
    shares = class_rows if n_classes else [n_rows]
    singles = {
        "projection": projection,
        "anchors": anchors,
        "metric": metric,
        "weights": weights,
        "biases": biases,
        "weight_squares": np.full(biases.shape, by_anchor),
        "anchor_squares": np.full((n_sets, n_anchors, 2), 10 * by_anchor),
        "projection_squares": np.full(projection.shape[:2], 100 * seen),
        "projection_unit": np.array([[row[row > 0].mean() if row.any() else 1] for row in lengths]),
        "linear": np.repeat(terms[:, None], n_rates, axis=1),
        "linear_squares": np.repeat(by_feature[:, None], n_scores, axis=1),
        "masses": np.tile(shares, (n_sets, n_anchors, 1)) / max(n_anchors, 1),
        "old_linear": terms,
        "old_weights": weights,
        "old_biases": biases,
    }
    moments, gauges = np.zeros((6, n_watched)), np.zeros(3)
    moments[records.LOW], moments[records.HIGH] = np.inf, -np.inf
    gauges[[SHARPNESS, SHARPNESS_SQUARES, records.SPACING]] = -np.log(model.temperature), seen, 0.8
    return {name: aligned(array) for name, array in singles.items()} | {
        "regrets": np.zeros(n_rates),
        "class_rows": class_rows,
        "surprises": np.zeros(n_classes),
        "moments": moments,
        "gauges": gauges,
        "counts": np.zeros(2, np.int64),
    }
