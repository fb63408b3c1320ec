"""Adding a finite input to a model, shuffled as a fit would shuffle it."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from loclin.columns.keys import positions_in
from loclin.dataset.budget import Budget, size_of
from loclin.dataset.ingest import ingest
from loclin.dataset.shuffle import RANKS, Store, even_bounds, sort_ranks
from loclin.errors import DataError
from loclin.io.source import Source
from loclin.losses.losses import loss_of
from loclin.model.model import Model
from loclin.preprocessing.labels import unified
from loclin.preprocessing.statistics import Statistics
from loclin.progress import Progress
from loclin.rows.entries import entries_of
from loclin.rows.select import join_rows, take_rows
from loclin.settings import Resources, Settings
from loclin.training.online.learner import Learner
from loclin.training.online.new_classes import announcements, refuse_strange
from loclin.training.online.progressive_metrics import Outcome
from loclin.training.online.stream import MOST_CELLS, Piece

_COPIES = 5  # of the terms: at work, as they were before lopsided rows, and being saved
_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.1, 20, 20_000


def add_rows(
    model: Model,
    source: Source,
    resources: Resources,
    passes: int,
    shuffle: bool,
    progress: Progress,
    counts: Counter[str],
    new_classes: bool = False,
    tell: Callable[[str], None] = lambda note: None,
) -> Model:
    """Learn the source's rows too. Under drift they keep their order.

    The last rows are learned only once. They show whether more passes over the others help.
    """
    settings = replace(model.settings, shuffle=shuffle and not model.settings.track_drift)
    budget = Budget(resources.memory)
    budget.require(_COPIES * min(passes, 2) * size_of(model.terms), "this model")
    learner = Learner.of(model)
    source = source.conform(learner.schema, need_target=True)
    with closing(Store(resources.temp_dir, budget)) as store:
        statistics = ingest(
            source,
            settings,
            store,
            resources.threads,
            progress,
            loss_of(settings).target_scaling.variance_power,
        )
        if statistics is None or not statistics.n_rows:
            raise DataError("There are no rows with a target to learn from.")
        counts.update(statistics.counts)
        if statistics.labels and learner.knows_its_classes and not new_classes:
            refuse_strange(learner.checked(statistics.labels.labels), learner.classes)
        span = RANKS if settings.shuffle else statistics.n_rows
        cut = span - int(span * min(_HELD_OUT_SHARE, _MOST_HELD_OUT / statistics.n_rows))

        def learn(learner: Learner, low: int, high: int, *, again: bool = False) -> np.ndarray:
            """Return each row's weighted loss before it was learned, if the rows are the last."""
            losses = [np.zeros(0)]
            for entries, targets, weights in _pieces(learner, store, statistics, low, high, span):
                outcome = (learner.learn_again if again else learner.learn)(
                    entries, targets, weights
                )
                if low:
                    losses.append(
                        _losses(outcome, learner.settings) * (1 if weights is None else weights)
                    )
                else:
                    done = (learner.n_rows - model.n_rows) / statistics.n_rows
                    progress("Training", done / passes)
            return np.concatenate(losses)

        learn(learner, 0, cut)
        repeater = Learner.of(learner.model()) if passes > 1 and learner.is_warm else None
        kept_losses = last_losses = learn(learner, cut, span)
        notes, kept, kept_passes = announcements(learner.take_new_classes()), learner.model(), 1
        for done in range(2, passes + 1):
            if not repeater:
                break
            learn(repeater, 0, cut, again=True)
            losses = learn(learner := Learner.of(repeater.model()), cut, span)
            if _is_gain(kept_losses - losses):
                kept, kept_losses, kept_passes = learner.model(), losses, done
            elif losses.sum() >= last_losses.sum():
                break
            last_losses = losses
    if kept_passes < passes:
        notes.append(f"Kept pass {kept_passes} of {passes}: more did not help on held-out rows.")
    for note in notes:
        tell(note)
    return kept


def _losses(outcome: Outcome, settings: Settings) -> np.ndarray:
    if settings.task == "classification":
        return np.nan_to_num(outcome.log_losses)
    predictions, targets = np.array(outcome.predictions), np.array(outcome.targets)
    loss = loss_of(settings)
    return loss.measure(predictions, targets) if loss.figure else np.square(targets - predictions)


def _is_gain(gains: np.ndarray) -> bool:
    """Tell whether the rows' mean gain is above twice its standard error."""
    return len(gains) >= _FEWEST_HELD_OUT and gains.mean() > 2 * gains.std() / len(gains) ** 0.5


def _pieces(
    learner: Learner, store: Store, statistics: Statistics, start: int, stop: int, span: int
) -> Iterator[Piece]:
    seen, names, n_rows = statistics.labels, statistics.vocabulary.names, statistics.n_rows
    labels = learner.checked(unified(seen.labels, seen.rows.tolist())) if seen else []
    n_cells = max(n_rows * len(learner.schema.features), statistics.columns.nonzero.sum()) + n_rows
    bounds = even_bounds(start, stop, int(n_cells * (stop - start) / span) // (4 * MOST_CELLS) + 1)
    for low, high in itertools.pairwise(bounds):
        ranks, parts = store.read(low, high)
        if len(ranks):
            cells = join_rows([take_rows(*part) for part in parts])
            cells = take_rows(cells, sort_ranks(ranks)[1])
            assert cells.target is not None
            keys = cells.target.astype(np.float64)
            targets = (
                [labels[at] for at in positions_in(seen.keys, keys)] if seen else keys.tolist()
            )
            entries = entries_of(cells, learner.schema, lambda key, row, column: names.get(key))
            yield entries, targets, cells.weights
