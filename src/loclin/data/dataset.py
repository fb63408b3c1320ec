"""The training rows as shuffled, encoded blocks, within the memory budget."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from loclin.data.blocks import Block, Schema
from loclin.data.budget import Budget, Lazy
from loclin.data.encoder import Encoder
from loclin.data.features import SAMPLE_ROWS, choose_encoder, sample_columns, weigh_classes
from loclin.data.intake import Progress, take_in
from loclin.data.notes import notes_on
from loclin.data.pool import ordered_map
from loclin.data.ragged import join_blocks, slice_block, take_block
from loclin.data.sources.base import Source
from loclin.data.statistics import Statistics
from loclin.data.store import RANKS, Store, even_bounds, sort_ranks
from loclin.errors import DataError
from loclin.settings import Resources, Settings

# Shuffled blocks vary in size by chance; this mean keeps them under 65,536 rows.
_BLOCK_ROWS = 63_000
_BLOCK_BYTES = 12 * 2**20
_SAMPLE_BYTES = 96 * 2**20


@dataclass(frozen=True, eq=False)
class Dataset:
    """Use it in a `with` statement, which frees its memory and disk. Never write to its blocks."""

    encoder: Encoder
    blocks: Sequence[Block]
    n_rows: int
    total_weight: float
    class_counts: np.ndarray  # rows of each class
    row_bytes: float  # of an encoded row, on average
    settings: Settings
    budget: Budget
    threads: int  # as many as were allowed and the budget has room for
    source: Source
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    store: Store | None = None

    @property
    def fingerprint(self) -> str:
        return self.source.fingerprint()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.budget.forget()
        if self.store:
            self.store.close()

    def require(self, size: int) -> None:
        """Set memory aside for the model, or refuse with the size needed."""
        if size > self.budget.spare and self.store:
            self.store.spill(self.threads)
        self.budget.require(int(size), "this model")

    def sample(self, n: int) -> Block:
        """Up to n rows from the whole input, in random order; fewer if they are very wide."""
        n = min(n, self.n_rows, self._most_rows)
        if self.settings.shuffle:
            return join_blocks(self._leading(n))
        drawn = self._drawn(n, "sample")
        return take_block(
            drawn, np.random.default_rng(self.settings.seed).permutation(len(drawn.targets))
        )

    def hold_out(self, n: int) -> tuple["Dataset", Block]:
        """The other rows, and n random ones; fewer if they are very wide."""
        n = min(n, self.n_rows - 1, self._most_rows)
        blocks = self.blocks
        if self.settings.shuffle:
            parts = self._leading(n)
            held, first, start = join_blocks(parts), len(parts) - 1, len(parts[-1].targets)
            if start == len(blocks[first].targets):
                first, start = first + 1, 0

            def rest(index: int) -> Block:
                block = blocks[first + index]
                return block if index else slice_block(block, start, len(block.targets))

            others: Lazy[Block] = Lazy(rest, len(blocks) - first)
        else:
            held = self._drawn(n, "held")

            def rest(index: int) -> Block:
                block = blocks[index]
                drawn = self._draw(n, "held", index, len(block.targets))
                return take_block(block, np.delete(np.arange(len(block.targets)), drawn))

            others = Lazy(rest, len(blocks), self.budget)
        return self._without(held, others), held

    def _without(self, held: Block, blocks: Sequence[Block]) -> Self:
        class_counts = self.class_counts
        if len(class_counts):
            labels = held.targets.astype(np.int64)
            class_counts = class_counts - np.bincount(labels, minlength=len(class_counts))
        return replace(
            self,
            blocks=blocks,
            n_rows=self.n_rows - len(held.targets),
            total_weight=self.total_weight - float(held.weights.sum(dtype=np.float64)),
            class_counts=class_counts,
        )

    @property
    def _most_rows(self) -> int:
        return max(64, int(_SAMPLE_BYTES / self.row_bytes))

    def _leading(self, n: int) -> list[Block]:
        parts = []
        for block in self.blocks:
            parts.append(slice_block(block, 0, min(n, len(block.targets))))
            n -= len(parts[-1].targets)
            if not n:
                break
        return parts

    def _draw(self, n: int, purpose: str, index: int, n_rows: int) -> np.ndarray:
        """One block's share of n rows."""
        count = n * (index + 1) // len(self.blocks) - n * index // len(self.blocks)
        rng = np.random.default_rng([self.settings.seed, index, *purpose.encode()])
        return rng.choice(n_rows, min(count, n_rows), replace=False)

    def _drawn(self, n: int, purpose: str) -> Block:
        def part(index: int) -> Block:
            block = self.blocks[index]
            return take_block(block, self._draw(n, purpose, index, len(block.targets)))

        return join_blocks(list(ordered_map(part, range(len(self.blocks)), self.threads)))


def prepare(
    source: Source,
    settings: Settings,
    resources: Resources,
    *,
    encoder: Encoder | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Read the source once. With an encoder given, the source must conform to its schema."""
    budget = Budget(resources.memory)
    store = Store(resources.temp_dir, budget)
    try:
        if encoder:
            settings = replace(settings, task=encoder.task)
        statistics = take_in(source, settings, store, resources.threads, progress)
        statistics = require_rows(statistics)
        span = RANKS if settings.shuffle else statistics.n_rows
        if encoder is None:
            sampler = functools.partial(_sample, store, statistics.n_rows, span)
            schema = settled_schema(source.schema, statistics)
            encoder = choose_encoder(statistics, schema, settings, sampler, not source.in_memory)
        encoder, class_counts, total_weight = weigh_classes(encoder, statistics, settings)

        row_bytes = encoded_row_bytes(encoder, statistics)
        bounds = even_bounds(0, span, count_blocks(statistics.n_rows, row_bytes))
        block_bytes = int(row_bytes * statistics.n_rows / (len(bounds) - 1))
        # A thread holds the block that it encodes, that block's parts, and one being used.
        threads = max(1, min(resources.threads, budget.spare // (6 * block_bytes)))
        workspace = min(3 * threads + 1, 3 * (len(bounds) - 1)) * block_bytes
        if workspace > budget.spare:
            store.spill(threads)
        budget.require(workspace, "the blocks in use")

        def encode(index: int) -> Block:
            ranks, pieces = store.read(*bounds[index : index + 2])
            return encoder.assemble(pieces, sort_ranks(ranks)[1], statistics.labels)

        # Keeping a small share of the blocks would cost the memory and save no time.
        size = row_bytes * statistics.n_rows
        blocks = Lazy(encode, len(bounds) - 1, budget if size < 2 * budget.spare else None)
        if size < budget.spare:
            for _ in ordered_map(blocks.__getitem__, range(len(blocks)), threads):
                pass
    except BaseException:
        store.close()
        raise
    return Dataset(
        encoder=encoder,
        blocks=blocks,
        n_rows=statistics.n_rows,
        total_weight=total_weight,
        class_counts=class_counts,
        row_bytes=row_bytes,
        settings=settings,
        budget=budget,
        threads=threads,
        source=source,
        counts=statistics.counts,
        notes=source.notes + notes_on(encoder),
        store=store,
    )


def require_rows(statistics: Statistics | None) -> Statistics:
    if statistics is None or not statistics.n_rows:
        skipped = statistics.n_skipped if statistics else 0
        why = f": the target is missing in all {skipped:,}" if skipped else ""
        raise DataError(f"There are no rows to train on{why}.")
    return statistics


def settled_schema(schema: Schema, statistics: Statistics) -> Schema:
    """The schema, with indices from 0 if that index came only after the head of the input."""
    if schema.index_base and 0 in statistics.columns.keys[:1]:
        return replace(schema, index_base=0)
    return schema


def encoded_row_bytes(encoder: Encoder, statistics: Statistics) -> float:
    columns = statistics.columns
    entries = statistics.vocabulary.rows.sum() + columns.missing.sum()
    if encoder.wide:
        entries += columns.nonzero.sum()
    return 16 + 4 * encoder.n_dense + 8 * float(entries) / statistics.n_rows


def count_blocks(n_rows: int, row_bytes: float) -> int:
    """An even number if more than one, since pairs of cores are the commonest case."""
    count = -(-n_rows // min(_BLOCK_ROWS, max(64, int(_BLOCK_BYTES / row_bytes))))
    return count + count % 2 if count > 1 else 1


def _sample(store: Store, n_rows: int, span: int, keys: np.ndarray) -> np.ndarray:
    """Shuffled, the first rows. Otherwise short stretches all over the input."""
    stretches = 1 if span == RANKS or n_rows <= SAMPLE_ROWS else 64
    length = span * SAMPLE_ROWS // max(n_rows, SAMPLE_ROWS) // stretches
    starts = even_bounds(0, span, stretches)[:-1]
    pieces = (piece for start in starts for piece in store.read(start, start + length)[1])
    return np.concatenate([sample_columns(*piece, keys) for piece in pieces])
