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
from loclin.settings import Resources
from loclin.training.online.learner import Learner
from loclin.training.online.new_classes import announcements, refuse_strange
from loclin.training.online.stream import MOST_CELLS, Piece

_COPIES = 5  # of the terms: at work, as they were before lopsided rows, and being saved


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
    """Learn the source's rows too. Under drift they keep their order."""
    settings = replace(model.settings, shuffle=shuffle and not model.settings.track_drift)
    budget = Budget(resources.memory)
    budget.require(_COPIES * size_of(model.terms), "this model")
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
        for _ in range(passes):
            for piece in _pieces(learner, store, statistics, span):
                learner.learn(*piece)
                progress("Training", (learner.n_rows - model.n_rows) / statistics.n_rows / passes)
            learner.is_repeating = True
    for note in announcements(learner.take_new_classes()):
        tell(note)
    return learner.model()


def _pieces(learner: Learner, store: Store, statistics: Statistics, span: int) -> Iterator[Piece]:
    seen, names, n_rows = statistics.labels, statistics.vocabulary.names, statistics.n_rows
    labels = learner.checked(unified(seen.labels, seen.rows.tolist())) if seen else []
    n_cells = max(n_rows * len(learner.schema.features), statistics.columns.nonzero.sum()) + n_rows
    bounds = even_bounds(0, span, int(n_cells) // (4 * MOST_CELLS) + 1)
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
