"""What is decided once the input has been read: the encoder, the weights and the block size."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from loclin.columns.offsets import with_zone
from loclin.columns.zones import NO_OFFSET, UTC
from loclin.dataset.constraints import check_classes, notes_on_constraints, signs_by_key, signs_of
from loclin.dataset.shuffle import RANKS, Ranges, even_bounds
from loclin.errors import DataError
from loclin.io.source import Source
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.labels import LabelCounts
from loclin.preprocessing.notes import notes_on, notes_on_reading
from loclin.preprocessing.scaling import TargetScaling, add_classes, choose_encoder
from loclin.preprocessing.statistics import Statistics
from loclin.preprocessing.task import notes_on_task
from loclin.settings import Settings

# Shuffled blocks vary in size by chance; this mean keeps them under 65,536 rows.
_BLOCK_ROWS = 63_000
_BLOCK_BYTES = 12 * 2**20
_SAMPLE_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Survey:
    encoder: Encoder
    settings: Settings
    labels: LabelCounts | None
    n_rows: int
    total_weight: float
    class_counts: np.ndarray  # rows of each class
    target_tails: np.ndarray  # the least and the greatest targets, in order; none for classes
    row_bytes: float  # of an encoded row, on average
    counts: Counter[str]
    notes: list[str]  # what was inferred, in words for the user
    signs: np.ndarray  # the dense features with a monotone constraint, and their signs

    @property
    def n_blocks(self) -> int:
        """An even number if more than one, since pairs of cores are the commonest case."""
        count = -(-self.n_rows // min(_BLOCK_ROWS, max(64, int(_BLOCK_BYTES / self.row_bytes))))
        return count + count % 2 if count > 1 else 1

    def bounds(self, n_blocks: int) -> np.ndarray:
        """Block i has the ranks from bounds[i] up to bounds[i + 1]."""
        return even_bounds(0, RANKS if self.settings.shuffle else self.n_rows, n_blocks)


def survey_of(
    statistics: Statistics | None,
    source: Source,
    settings: Settings,
    sample: Callable[[Ranges, np.ndarray], np.ndarray],
    target_scaling: TargetScaling,
) -> Survey:
    """Choose the encoder. `sample` reads the rows in ranges of ranks, as `Store.sample` does."""
    if statistics and statistics.n_weightless and not statistics.n_rows:
        raise DataError("Every row has a weight of zero.")
    if statistics is None or not statistics.n_rows:
        skipped = statistics.n_skipped if statistics else 0
        why = f": the target is missing in all {skipped:,}" if skipped else ""
        raise DataError(f"There are no rows to train on{why}.")
    n_rows, columns = statistics.n_rows, statistics.columns
    schema = source.schema
    if schema.index_base and 0 in columns.keys[:1]:  # index 0 came after the input's head
        schema = replace(schema, index_base=0)
    schema, on_offsets = with_zone(schema, statistics.with_offsets, NO_OFFSET)
    schema, on_utc = with_zone(schema, schema.unsettled_times, UTC)
    sampler = partial(sample, _sample_ranges(n_rows, settings.shuffle))
    ordered = [*signs_by_key(settings, schema)]
    if schema.index_base is not None and ordered and not (columns.keys >= ordered[-1]).any():
        raise DataError(f"The constrained index {ordered[-1]} is beyond the input's last.")
    encoder = choose_encoder(statistics, schema, settings, sampler, target_scaling, ordered=ordered)
    encoder, class_counts, total_weight = add_classes(
        encoder, statistics, settings, source.from_file
    )
    check_classes(settings, encoder.classes)
    notes = (
        on_offsets + on_utc + notes_on(encoder) + notes_on_reading(encoder, statistics, settings)
    )
    if encoder.classes:
        notes += notes_on_task(statistics.labels, schema, sampler)
    entries = statistics.vocabulary.rows.sum() + columns.missing.sum()
    entries += columns.nonzero.sum() if encoder.wide else 0
    return Survey(
        encoder=encoder,
        settings=settings,
        labels=statistics.labels,
        n_rows=n_rows,
        total_weight=total_weight,
        class_counts=class_counts,
        target_tails=statistics.target_tails,
        row_bytes=16 + 4 * (encoder.n_dense + bool(schema.exposure)) + 8 * float(entries) / n_rows,
        counts=statistics.counts,
        notes=source.notes + notes + notes_on_constraints(settings, encoder, sampler),
        signs=signs_of(settings, encoder),
    )


def _sample_ranges(n_rows: int, shuffled: bool) -> Ranges:
    """Choose the first rows if they are shuffled, and else short runs from all over the input."""
    span = RANKS if shuffled else n_rows
    stretches = 1 if shuffled or n_rows <= _SAMPLE_ROWS else 64
    length = span * _SAMPLE_ROWS // max(n_rows, _SAMPLE_ROWS) // stretches
    return [(start, start + length) for start in even_bounds(0, span, stretches)[:-1].tolist()]
