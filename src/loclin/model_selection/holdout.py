"""Choosing the rows to hold out, so that they are as new to the model as later rows will be."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from loclin.columns.cells import quoted
from loclin.dataset.dataset import Dataset
from loclin.kernels.records import Rows
from loclin.losses.losses import Loss, loss_of, settled
from loclin.model_selection.duplicates import Duplicates, Marker
from loclin.model_selection.folds import deal_folds
from loclin.model_selection.groups import choose_boundary, several_groups
from loclin.model_selection.subjects import find_subjects
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows, take_rows
from loclin.settings import Settings

_MOST_SCORES = 2_000_000  # of a sample or of the held-out rows
_SAMPLE_ROWS, _SAMPLE_BYTES = 250_000, 32 * 10**6
_SAMPLE_ROWS_A_SECOND = 25_000  # of a time limit, which more would leave too few tables
_MOST_HELD_OUT = 50_000
_LATEST_SHARE = 0.1
_FOLDS = 4
_MOST_FOR_STOPPING = 20_000
_HELD_OUT_EVENTS = 500  # the hold-out grows to have so many, as far as its limits allow
_ROWS_PER_EVENT = 20  # where events are rarer than this, folds serve more rows in proportion,
_MOST_FOLDED_FACTOR = 5  # up to so many times the usual number


class Split(NamedTuple):
    whole: Dataset
    training: Dataset
    sample: Block  # of the training rows, in random order
    held_out: Block
    weights: np.ndarray  # of the held-out rows in validation, where each subject counts once
    folds: np.ndarray  # of each held-out row. With several, the held-out rows are the sample
    n_folds: int
    n_held_out: int  # 0: rows are too few, so the model is validated on those it learns
    # What the model learns once it has been validated, beside the training rows.
    finish_with: Literal["held_out", "whole", "nothing"] = "held_out"

    @property
    def is_timed(self) -> bool:
        return self.finish_with == "whole" and self.held_out.times is not None

    def mean_loss(self, loss: Loss, scores: np.ndarray) -> float:
        """Average the loss over the held-out rows, for the history."""
        losses = loss.recorded(scores, self.held_out.targets)
        return float(losses @ self.weights / (self.weights.sum() or 1.0))

    def undivided(self) -> "Split":
        """Return the split that has all rows in training."""
        sample = self.whole.sample(sample_size(self.whole))
        return _one_part(self.whole, self.whole, sample, slice_rows(sample, 0, 0))

    def without_fold(self, block: Block, fold: int) -> Block:
        """Take the weight from one fold of the sample's rows, in any encoding."""
        if self.n_folds == 1:
            return block
        return block._replace(weights=block.weights * (self.folds != fold % self.n_folds))

    def of_fold(self, held_out: Block, fold: int) -> Rows:
        """Return one fold of the held-out rows, in any encoding."""
        if self.n_folds == 1:
            return held_out.rows
        return take_rows(held_out, np.flatnonzero(self.folds == fold % self.n_folds)).rows

    def joined(self, parts: list[np.ndarray]) -> np.ndarray:
        """Average the held-out rows' scores from models that each did without a fold."""
        scores = np.zeros((len(self.folds), parts[0].shape[1]), np.float32)
        for fold in range(self.n_folds):
            scores[self.folds == fold] = np.mean(parts[fold :: self.n_folds], axis=0)
        return scores


def sample_size(dataset: Dataset) -> int:
    affordable = min(
        _MOST_SCORES // dataset.encoder.n_scores, int(_SAMPLE_BYTES / dataset.row_bytes)
    )
    if seconds := dataset.settings.time_limit:
        affordable = int(min(affordable, max(seconds, 0.5) * _SAMPLE_ROWS_A_SECOND))
    return min(dataset.n_rows, _SAMPLE_ROWS, affordable)


def most_held_out(dataset: Dataset) -> int:
    return min(_MOST_HELD_OUT, _MOST_SCORES // dataset.encoder.n_scores)


def event_rate(dataset: Dataset, sample: Block) -> float:
    """Estimate the share of the rows that carry the information, such as frauds or large claims.

    It is a quarter of Kish's effective sample size of a constant model's gradients, per row. That
    gives p (1 − p) for a class of share p, and about the mean for a rare count.
    """
    loss = loss_of(settled(dataset.settings, dataset.encoder.task))
    sample = slice_rows(sample, 0, min(len(sample.targets), most_held_out(dataset)))
    totals = dataset.class_counts * dataset.encoder.target.class_weights
    scores = np.tile(loss.prior(sample, totals, dataset.n_rows)[:, None], len(sample.targets))
    sizes = np.abs(loss.derivatives(scores, sample.targets, sample.weights)[0]).sum(0, float)
    return float(sizes.mean() ** 2 + 1e-30) / float(4 * np.mean(sizes**2) + 1e-30)


def split_rows(dataset: Dataset, duplicates: Duplicates | None, most_folded: int) -> Split:
    """Cut folds if subjects or events are few, and otherwise hold out up to a tenth of the rows."""
    encoder, n_rows = dataset.encoder, dataset.n_rows
    n_sampled = sample_size(dataset)
    sample = dataset.sample(n_sampled)
    if dataset.given:
        return _one_part(dataset, dataset, sample, dataset.given)._replace(finish_with="nothing")
    # Without one of a handful of rows, or the only one of its class, a set learns something else.
    if n_rows < max(8, 2 * len(encoder.classes)):
        return _one_part(dataset, dataset, sample, sample)._replace(n_held_out=0)
    rate = event_rate(dataset, sample)
    wanted = max(n_rows // 200, 10_000, int(_HELD_OUT_EVENTS / rate))
    count = max(1, min(n_rows // 10, wanted, most_held_out(dataset)))
    is_small = n_rows * encoder.n_scores <= _MOST_SCORES and len(dataset.blocks) == 1
    rarity = np.clip(1 / (_ROWS_PER_EVENT * rate), 1, _MOST_FOLDED_FACTOR)
    most_folded = is_small * int(most_folded * rarity)
    if is_ruled(sample):
        return _split_by_rule(dataset, sample, count, most_folded)
    if n_rows / (duplicates.size if duplicates else 1) <= most_folded:
        block = dataset.blocks[0]
        subjects, weights = _by_subject(block, duplicates)
        if subjects.max() >= _FOLDS:
            return Split(dataset, dataset, block, block, weights, subjects % _FOLDS, _FOLDS, n_rows)
    held = duplicates and _held_subjects(dataset, sample, duplicates, count)
    training, held_out, sample = held or (*dataset.hold_out(count), sample)
    if not held and (training.starts is not None or training.n_rows < len(sample.targets)):
        sample = training.sample(n_sampled)
    split = _one_part(dataset, training, sample, held_out)
    return split._replace(weights=_by_subject(held_out, duplicates)[1])


def hold_out_for_stopping(dataset: Dataset, settings: Settings) -> tuple[Dataset, Block | None]:
    """Hold rows out for a convex solver, which validates only if asked to."""
    if dataset.given or not settings.early_stopping or dataset.n_rows < 2:
        return dataset, dataset.given
    count = min(max(dataset.n_rows // 10, 1), _MOST_FOR_STOPPING)
    subjects = find_subjects(dataset, sample := dataset.sample(sample_size(dataset)))
    if is_ruled(sample):  # only the user's groups say that later rows will have other ids
        dataset = subjects.masked(dataset)
        split = _split_by_rule(dataset, dataset.sample(sample_size(dataset)), count, 0)
        return split.training, split.held_out
    # These rows are never learned, so holding out whole subjects would lose their ids' effects.
    duplicates = None if subjects.ids else subjects.duplicates
    held = duplicates and _held_subjects(dataset, sample, duplicates, count)
    return held[:2] if held else dataset.hold_out(count)


def notes_on_split(dataset: Dataset, settings: Settings) -> tuple[str, ...]:
    if settings.validation != "last" or dataset.given:
        return ()
    if not (settings.is_default_model or settings.early_stopping):
        return ("Validation: with no early stopping, the model learns every row",)
    schema, order = dataset.encoder.schema, "their position"
    if schema.clock is not None:
        order = quoted(schema.features[schema.number_columns[schema.clock]])
    return (f"Validation: the latest rows, by {order}",)


def _one_part(whole: Dataset, training: Dataset, sample: Block, held_out: Block) -> Split:
    count = len(held_out.targets)
    folds = np.zeros(count, int)
    return Split(whole, training, sample, held_out, held_out.weights, folds, 1, count)


def is_ruled(sample: Block) -> bool:
    """Whether the user has said which rows belong together, or that later ones are to come."""
    return sample.groups is not None or sample.times is not None


def _split_by_rule(dataset: Dataset, sample: Block, count: int, most_folded: int) -> Split:
    n_rows, n_sampled, seed = dataset.n_rows, len(sample.targets), dataset.settings.seed
    n_groups = 0 if sample.groups is None else len(several_groups(sample).keys)
    if sample.times is None and n_groups <= most_folded:
        block, n_folds = dataset.blocks[0], _FOLDS if n_groups >= _FOLDS else 2
        assert block.groups is not None
        folds = deal_folds(block.groups, n_folds, seed)
        return Split(dataset, dataset, block, block, block.weights, folds, n_folds, n_rows)
    share = min(count / n_sampled, 0.1) if sample.times is None else _LATEST_SHARE
    boundary = choose_boundary(sample, share, seed)
    held_out, sample = _parted(sample, boundary.is_beyond(sample))
    split = _one_part(
        dataset, dataset.edited(partial(_withheld, boundary.is_beyond)), sample, held_out
    )
    if sample.times is None:
        # Good and Turing's estimate of the share of the other rows that these groups have.
        sizes = np.unique(np.asarray(held_out.groups), return_counts=True)[1]
        n_unsampled = sizes[sizes > 1].sum() / n_sampled * (n_rows - n_sampled)
        return split._replace(finish_with="whole") if n_unsampled > n_rows / 40 else split
    if dataset.encoder.holds_ranges:  # so that later dates are scored as a forecast's will be
        dense, times = held_out.rows.dense, dataset.encoder.time_features
        dense[:, times] = np.minimum(dense[:, times], sample.rows.dense[:, times].max(axis=0))
    return split._replace(finish_with="whole")


def _by_subject(block: Block, duplicates: Duplicates | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's subject, numbered from 0, and its share of that subject's weight."""
    if not duplicates:
        return np.arange(len(block.targets)), block.weights
    _, subjects, sizes = np.unique(
        duplicates.subjects(block.rows), return_inverse=True, return_counts=True
    )
    return subjects, (block.weights / sizes[subjects]).astype(np.float32)


def _held_subjects(
    dataset: Dataset, sample: Block, duplicates: Duplicates, count: int
) -> tuple[Dataset, Block, Block] | None:
    """Return the training rows, held-out rows and sample, unless one subject is most rows."""
    marker = partial(_marked, duplicates.marker(sample.rows, min(count / len(sample.targets), 0.1)))
    if not 0 < (is_held := marker(sample)).mean() < 0.5:
        return None
    return dataset.edited(partial(_withheld, marker)), *_parted(sample, is_held)


def _parted(block: Block, is_first: np.ndarray) -> tuple[Block, Block]:
    return take_rows(block, np.flatnonzero(is_first)), take_rows(block, np.flatnonzero(~is_first))


def _marked(marker: Marker, block: Block) -> np.ndarray:
    return marker(block.rows)


def _withheld(is_held: Callable[[Block], np.ndarray], block: Block) -> Block:
    return block._replace(weights=block.weights * ~is_held(block))
