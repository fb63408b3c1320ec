"""The training rows as shuffled, encoded blocks, within the memory budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from loclin.dataset.budget import Budget, Lazy, return_freed_memory
from loclin.dataset.ingest import ingest
from loclin.dataset.shuffle import Store, sort_ranks
from loclin.dataset.spilled_blocks import spilling
from loclin.dataset.survey import Survey, survey_of
from loclin.io.source import Source
from loclin.pool import ordered_map
from loclin.preprocessing.scaling import TargetScaling
from loclin.progress import Progress, silent
from loclin.rows.encoded import Block
from loclin.rows.select import join_rows, slice_rows, take_rows
from loclin.settings import Resources, Settings

_SAMPLE_BYTES = 96 * 2**20
_HELD_OUT_SCORES = 2**22


@dataclass(frozen=True, eq=False)
class Dataset(Survey):
    """Use it in a `with` statement, which frees its memory and disk. Never write to its blocks."""

    blocks: Sequence[Block]
    starts: np.ndarray | None  # each block's first row, then n_rows; None if rows are shuffled
    budget: Budget
    threads: int  # as many as were allowed and the budget has room for
    store: Store | None = None
    given: Block | None = None  # the user's own validation rows

    @classmethod
    def of(cls, survey: Survey, blocks: Sequence[Block], **fields: Any) -> Self:
        starts = None if survey.settings.shuffle else survey.bounds(len(blocks))
        return cls(**vars(survey), blocks=blocks, starts=starts, **fields)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.budget.clear()
        if self.store:
            self.store.close()

    def require(self, size: int, *, is_last: bool = True) -> None:
        """Set memory aside for the model, or refuse with the size needed."""
        if size > self.budget.spare and self.store:
            self.store.spill(self.threads)
            return_freed_memory()
        self.budget.require(int(size), "this model", is_last=is_last)

    def release(self, size: int) -> None:
        """Give back memory that a finished stage required."""
        self.budget.release(size)
        if size > _SAMPLE_BYTES / 4:
            return_freed_memory()

    def sample(self, n: int) -> Block:
        """Draw n rows from the whole input, in random order, or fewer if they are very wide."""
        n = min(n, self.n_rows, self._most_rows)
        self.budget.expect_sample(int(n * self.row_bytes))
        if self.starts is None:
            return join_rows(self._from_end(range(len(self.blocks)), n, _first_rows))
        rng = np.random.default_rng([self.settings.seed, 0])
        return take_rows(self._at(self._draw(rng, n)), rng.permutation(n))

    def hold_out(self, n: int) -> tuple[Self, Block]:
        """Return the other rows and n random ones, or fewer if wide or with many scores."""
        most_scored = _HELD_OUT_SCORES // self.encoder.n_scores
        n, starts = min(n, self.n_rows - 1, self._most_rows, most_scored), self.starts
        if starts is None:
            # From the end, so that the other blocks keep their numbers.
            parts = self._from_end(range(len(self.blocks))[::-1], n + 1, _last_rows)
            last, cut = len(self.blocks) - len(parts), len(parts[-1].targets) - 1
            held = slice_rows(join_rows(parts[::-1]), 1, n + 1)
            blocks = self._edited(last + 1, partial(_without_last_rows, last, cut))
        else:
            rows = self._draw(np.random.default_rng([self.settings.seed, 1]), n)
            held = self._at(rows)
            blocks = self._edited(len(self.blocks), partial(_without_rows, starts, rows))
            starts = starts - np.searchsorted(rows, starts)
        labels = held.targets.astype(np.int64) if len(self.class_counts) else np.zeros(0, int)
        rest = replace(
            self,
            blocks=blocks,
            starts=starts,
            n_rows=self.n_rows - n,
            total_weight=self.total_weight - float(held.weights.sum(dtype=np.float64)),
            class_counts=self.class_counts - np.bincount(labels, minlength=len(self.class_counts)),
        )
        return rest, held

    def edited(self, edit: Callable[[Block], Block]) -> Self:
        """Return a data set that edits each block as it is read. The edit must keep its rows."""
        return replace(self, blocks=self._edited(len(self.blocks), lambda _, block: edit(block)))

    # A cluster's data set runs these two where the blocks are.

    def _visit(self, jobs: list[tuple[int, Callable[[Block], Block]]]) -> list[Block]:
        return list(ordered_map(lambda job: job[1](self.blocks[job[0]]), jobs, self.threads))

    def _edited(self, length: int, edit: Callable[[int, Block], Block]) -> Sequence[Block]:
        return Lazy(lambda index: edit(index, self.blocks[index]), length)

    @property
    def _most_rows(self) -> int:
        return max(64, int(_SAMPLE_BYTES / self.row_bytes))

    def _from_end(self, indices: range, n: int, cut: Callable[[int, Block], Block]) -> list[Block]:
        parts = []
        for index in indices:
            parts += self._visit([(index, partial(cut, n))])
            if not (n := n - len(parts[-1].targets)):
                break
        return parts

    def _draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return np.sort(rng.choice(self.n_rows, n, replace=False, shuffle=False))

    def _at(self, rows: np.ndarray) -> Block:
        assert self.starts is not None
        shares = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        jobs: list[tuple[int, Callable[[Block], Block]]] = [
            (index, partial(take_rows, rows=share - self.starts[index]))
            for index, share in enumerate(shares)
            if len(share) or not index
        ]
        return join_rows(self._visit(jobs))


def _first_rows(n: int, block: Block) -> Block:
    return slice_rows(block, 0, min(n, len(block.targets)))


def _last_rows(n: int, block: Block) -> Block:
    return slice_rows(block, max(len(block.targets) - n, 0), len(block.targets))


def _without_last_rows(last: int, n: int, index: int, block: Block) -> Block:
    return _first_rows(len(block.targets) - n, block) if index == last else block


def _without_rows(starts: np.ndarray, rows: np.ndarray, index: int, block: Block) -> Block:
    first, last = np.searchsorted(rows, starts[index : index + 2])
    kept = np.delete(np.arange(len(block.targets)), rows[first:last] - starts[index])
    return take_rows(block, kept)


def prepare(
    source: Source,
    settings: Settings,
    resources: Resources,
    *,
    target_scaling: TargetScaling = TargetScaling(),
    progress: Progress = silent,
) -> Dataset:
    """Read the source once, and return its rows as shuffled, encoded blocks."""
    budget = Budget(resources.memory)
    budget.is_caching = not (settings.kind == "linear" and settings.max_iter == 1)
    store = Store(resources.temp_dir, budget)
    try:
        power = target_scaling.variance_power
        statistics = ingest(source, settings, store, resources.threads, progress, power)
        survey = survey_of(statistics, source, settings, store.sample, target_scaling)
        bounds = survey.bounds(survey.n_blocks)
        size = int(survey.row_bytes * survey.n_rows)
        block_bytes = size // survey.n_blocks
        # A thread holds the block that it encodes, that block's parts, and one being used.
        per_thread = (6 if budget.is_caching else 4) * block_bytes
        threads = max(1, min(resources.threads, budget.spare // per_thread))
        workspace = min(3 * threads + 1, 3 * survey.n_blocks) * block_bytes
        if workspace > budget.spare:
            store.spill(threads)
            return_freed_memory()
        budget.require(workspace, "the blocks in use", is_last=False)
        # Those three blocks, and as many that a solver derives from them.
        budget.headroom = 6 * (resources.threads - threads) * block_bytes

        def encode(index: int) -> Block:
            ranks, pieces = store.read(*bounds[index : index + 2])
            return survey.encoder.assemble(pieces, sort_ranks(ranks)[1], survey.labels)

        budget.is_caching |= survey.n_blocks <= 2  # samples use them again
        make = spilling(encode, store, size) if survey.encoder.schema.free_texts else encode
        blocks: Lazy[Block] = Lazy(make, survey.n_blocks, budget)
        if size < budget.room:
            for _ in ordered_map(blocks.__getitem__, range(len(blocks)), threads):
                pass
    except BaseException:
        store.close()
        raise
    return Dataset.of(survey, blocks, budget=budget, threads=threads, store=store)
