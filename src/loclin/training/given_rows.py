"""The user's own validation rows, which take the place of the held-out ones."""

from dataclasses import replace

import numpy as np

from loclin.columns.schema import Schema
from loclin.dataset.cached import cache_rows
from loclin.dataset.dataset import Dataset
from loclin.errors import Concern, DataError
from loclin.io.memory.tables import fits_by_position
from loclin.io.source import Source
from loclin.losses.losses import loss_of
from loclin.model_selection.holdout import most_held_out
from loclin.preprocessing.statistics import count_usable, summarize
from loclin.rows.exposure import block_of_rates
from loclin.rows.select import join_rows, take_rows
from loclin.scoring.evaluate import name_some
from loclin.settings import Settings

_MOST_BYTES = 64 * 10**6


def with_given_rows(dataset: Dataset, source: Source, settings: Settings) -> Dataset:
    """The rows are read through the model's encoder, and add nothing to its statistics."""
    encoder, rng = dataset.encoder, np.random.default_rng([settings.seed, 3])
    most_bytes = min(_MOST_BYTES, max(dataset.budget.spare // 4, 10**6))
    try:
        _check_width(source, encoder.schema)
        source = source.conform(encoder.schema, need_target=True)
        rows, n_read = cache_rows(source, most_bytes, dataset.threads, rng)
    except DataError as error:
        raise DataError("In the validation rows: " + error.args[0]) from None
    rows, _ = rows.split(most_held_out(dataset), rng)
    power, blocks = loss_of(settings).target_scaling.variance_power, []
    for raw in filter(count_usable, rows.blocks()):
        cells, statistics = summarize(block_of_rates(raw, power), encoder.task)
        every = np.arange(statistics.n_rows)
        blocks.append(encoder.assemble([(cells, every)], every, statistics.labels))
    if not blocks:
        raise DataError("There are no validation rows with a target.")
    given = join_rows(blocks)
    known = np.flatnonzero((given.targets >= 0) | (not encoder.classes))
    if not len(known):
        raise DataError(
            "None of the validation rows' labels occurred in training, "
            f"which has {name_some(encoder.classes)}."
        )
    note = "Validation: " + f"{len(known):,} of " * (len(known) < n_read) + f"{n_read:,} given rows"
    if n_unknown := len(given.targets) - len(known):
        note = Concern(f"{note}; {n_unknown:,} have a label that training lacks")
    return replace(
        dataset, given=take_rows(given, rng.permutation(known)), notes=[*dataset.notes, note]
    )


def _check_width(source: Source, schema: Schema) -> None:
    """A plain array has no layout that would notice."""
    if hasattr(source, "array") and not fits_by_position(schema, width := source.array.shape[1]):
        raise DataError(f"X has {width} columns, but the training rows have {len(schema.inputs)}.")
