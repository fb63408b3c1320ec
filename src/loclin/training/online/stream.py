"""A source's rows, checked and in pieces for a learner."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from loclin.data.blocks import RawBlock
from loclin.data.labels import Label
from loclin.data.sources.base import Source
from loclin.data.statistics import check_targets
from loclin.errors import DataError, SettingsError
from loclin.model.model import Model
from loclin.settings import Resources
from loclin.training.online.entries import Entries, entries_of
from loclin.training.online.learner import Learner
from loclin.training.predict import threads_within
from loclin.training.progress import Progress

_MOST_CELLS = 2**18  # in a piece, so that a signal is soon heard and memory stays small
_MOST_ROWS = 8192


def pieces_of(
    learner: Learner, source: Source, threads: int = 1, counts: Counter[str] | None = None
) -> Iterator[tuple[Entries, list[Label], np.ndarray | None]]:
    """The arguments for `learner.learn`, from a source that has its schema."""
    for block in source.blocks(threads):
        n_cells = len(block.sparse.values) if block.sparse else block.numbers.size
        step = max(1, min(_MOST_ROWS, _MOST_CELLS * len(block) // (n_cells + 1)))
        rows, targets = _usable(block, from_file=not source.in_memory)
        targets = learner.checked(targets) if targets else []
        if counts is not None and len(rows) < len(block):
            counts["rows without a target or a weight"] += len(block) - len(rows)
        entries = entries_of(block, learner.schema)
        if len(rows) < len(block):
            entries = entries.take(rows)
        for start in range(0, len(rows), step):
            stop = min(start + step, len(rows))
            weights = None if block.weights is None else block.weights[rows[start:stop]]
            yield entries.slice(start, stop), targets[start:stop], weights


def add_rows(
    model: Model,
    source: Source,
    resources: Resources,
    passes: int,
    progress: Progress,
    counts: Counter[str],
) -> Model:
    """The model once it has also learned the source's rows."""
    if passes > 1 and not source.repeatable:
        raise SettingsError("a pipe can be read only once, so --from cannot make several passes")
    learner, threads = Learner.of(model), threads_within(model, resources)
    source = source.conform(learner.schema, need_target=True)
    for done in range(passes):
        for piece in pieces_of(learner, source, threads, None if done else counts):
            learner.learn(*piece)
            share = source.bytes_read / source.size_hint if source.size_hint else None
            progress("Training", share and (done + share) / passes)
    if learner.n_rows == model.n_rows:
        raise DataError("There are no rows with a target to learn from.")
    return learner.model()


def _usable(block: RawBlock, from_file: bool) -> tuple[np.ndarray, list]:
    """The rows that have a target and some weight, and their targets."""
    target = block.target
    if target is None:
        raise DataError("Learning needs a target, but y is missing.")
    if not isinstance(target, np.ndarray):
        target = np.array(target.to_pylist(), object)
        usable = np.not_equal(target, np.array(None))
    else:
        usable = target == target
    check_targets(np.zeros(0), block.weights)
    rows = np.flatnonzero(usable if block.weights is None else usable & (block.weights > 0))
    targets = target[rows].tolist()
    if from_file and target.dtype.kind == "f":  # a file has no types, so whole numbers are integers
        targets = [int(x) if x.is_integer() and abs(x) < 2**53 else x for x in targets]
    return rows, targets
