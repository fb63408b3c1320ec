"""The one read of the training input: statistics are gathered while the rows are stored."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import reuse_freed_memory
from loclin.dataset.budget import PROCESS_BYTES, parsing_bytes, return_freed_memory, size_of
from loclin.dataset.order import with_groups_and_times
from loclin.dataset.shuffle import RankedChunk, Store, chunk_of
from loclin.io.source import Source
from loclin.pool import on_idle_threads, ordered_map
from loclin.preprocessing.statistics import Statistics, StatisticsMerger, count_usable, summarize
from loclin.progress import Progress, silent
from loclin.rows.exposure import block_of_rates
from loclin.rows.keyed import narrowed
from loclin.rows.raw import RawBlock
from loclin.settings import Settings

_READER_BYTES = 40 * 10**6  # a block being parsed and one being counted
_MAX_RESIDENT = 512  # every block is gathered from every resident chunk
_STATISTICS_COPIES = 4  # of the statistics, while they are merged


def ingest(
    source: Source,
    settings: Settings,
    store: Store,
    threads: int,
    progress: Progress = silent,
    variance_power: float | None = None,
) -> Statistics | None:
    """Fill the store, and return the statistics, or None if there are no rows.

    Rows that have an exposure are stored as rates, for a deviance of that power.
    """
    budget, workspace = store.budget, 0
    if not source.in_memory:
        parsing = parsing_bytes(len(source.schema.features))
        if parsing > _READER_BYTES:
            return_freed_memory()  # of inferring the schema
        threads = min(threads, (budget.spare - PROCESS_BYTES) // (2 * _READER_BYTES + parsing * 2))
        threads = max(1, threads)
        workspace = (threads + 1) * _READER_BYTES + threads * parsing
        budget.require(PROCESS_BYTES + workspace, "reading a file", is_last=False)
        reuse_freed_memory()
    # The rest of the memory is for encoded blocks, if they are worth keeping.
    capacity, schema = budget.spare * (1 / 3 if budget.is_caching else 0.85), source.schema

    def process(numbered: tuple[int, RawBlock]) -> tuple[RankedChunk, Statistics, int]:
        cells, statistics = summarize(block_of_rates(numbered[1], variance_power), settings.task)
        cells = with_groups_and_times(cells, numbered[0], schema, settings)
        borrowed = source.lends_memory and not cells.numbers.flags.owndata
        if not cells.numbers.flags.c_contiguous:
            cells, borrowed = cells._replace(numbers=np.ascontiguousarray(cells.numbers)), False
        chunk = chunk_of(cells, numbered[0], settings.seed if settings.shuffle else None)
        if not source.in_memory:
            # Sorting costs least now, while the rows are in the processor's cache.
            chunk = chunk._replace(cells=narrowed(cells)).sorted()
        return chunk, statistics, size_of(chunk) - borrowed * cells.numbers.nbytes

    merger, n_rows, reserved = StatisticsMerger(), 0, 0
    blocks = _numbered(source.coded_blocks(threads))
    for chunk, statistics, size in ordered_map(process, blocks, threads):
        merger.add(statistics)
        store.add(chunk, size, threads)
        n_rows += statistics.n_rows + statistics.n_skipped
        if (growth := _STATISTICS_COPIES * merger.size - reserved) > 0:
            if growth > budget.spare:
                store.spill(threads)
            budget.require(growth, "so many columns and categories", is_last=False)
            reserved += growth
        share = _share_read(source, n_rows)
        if store.resident_bytes > capacity or len(store.resident) >= _MAX_RESIDENT:
            # If the rows are to stay as they are, only as many leave as the rest need room for.
            is_partial = share and not budget.is_caching and len(store.resident) < _MAX_RESIDENT
            to_come = (store.resident_bytes + store.spilled_bytes) * (1 / (share or 1) - 1)
            store.spill(threads, to_come + capacity / 8 if is_partial else np.inf)
            store.check_room(share or 1)
        progress("Reading", share)
    if store.spilled_bytes and budget.is_caching:
        store.spill(threads)
    if not source.in_memory:
        on_idle_threads(pa.default_memory_pool().release_unused)  # each keeps what it has freed
    if store.spilled_bytes or not source.in_memory:
        return_freed_memory()
    budget.release(workspace + reserved)
    return merger.total()


def _numbered(blocks: Iterator[RawBlock]) -> Iterator[tuple[int, RawBlock]]:
    """Give each block its first row's number. Skipped rows get none, so they move no rank."""
    first_row = 0
    for block in blocks:
        yield first_row, block
        first_row += count_usable(block)


def _share_read(source: Source, n_rows: int) -> float | None:
    if source.n_rows:
        return n_rows / source.n_rows
    return min(source.bytes_read / source.size_hint, 1.0) if source.size_hint else None
