"""Checking a source's rows, and cutting them into pieces for a learner."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.source import Source
from loclin.preprocessing.labels import Label, unified
from loclin.preprocessing.statistics import check_weights, count_usable
from loclin.rows.entries import Entries, entries_of, join_entries
from loclin.rows.keyed import cells_of
from loclin.rows.raw import RawBlock
from loclin.training.online.learner import Learner
from loclin.training.online.new_classes import StrangeLabelsError, refuse_strange
from loclin.training.online.notes import SKIPS_ROWS
from loclin.training.online.targets import MOST_CLASSES, is_gap

MOST_CELLS = 2**18  # in a piece, so that a signal is handled soon and memory stays small
_MOST_ROWS = 8192
_FEWEST_SORTED = 32  # fewer rows may be in the order of their labels by chance

Piece = tuple[Entries, list[Label], np.ndarray | None]  # the arguments of Learner.learn


def pieces_of(
    learner: Learner,
    source: Source,
    threads: int = 1,
    counts: Counter[str] | None = None,
    welcome: Collection[Label] | None = (),
) -> Iterator[Piece]:
    """Yield the rows of a source that has the learner's schema. A bad block yields nothing.

    Suspicious new labels are refused unless they are in `welcome`. None accepts them all.
    """
    blocks = source.blocks(threads)
    if welcome is not None and not source.repeatable:
        blocks = _checked_as_they_come(learner, blocks, welcome)
    elif welcome is not None and learner.knows_its_classes:
        blocks = _checked_beforehand(learner, source, threads, welcome)
    for block in blocks:
        rows, targets = _usable(learner, block, source.from_file)
        if counts is not None and len(rows) < len(block):
            counts["rows without a target or a weight"] += len(block) - len(rows)
        if len(rows) < len(block) and count_usable(replace(block, weights=None)) < len(block):
            learner.add_notes([SKIPS_ROWS])
        entries = _entries(block, learner.schema)
        step = max(1, min(_MOST_ROWS, MOST_CELLS * len(block) // (len(entries.keys) + 1)))
        if len(rows) < len(block):
            entries = entries.take(rows)
        if len(rows) > step:
            learner.checked(targets)
        for start in range(0, len(rows), step):
            stop = min(start + step, len(rows))
            weights = None if block.weights is None else block.weights[rows[start:stop]]
            yield entries.slice(start, stop), learner.checked(targets[start:stop]), weights


def unsorted(pieces: Iterator[Piece], seed: int) -> Iterator[Piece]:
    """Yield the same rows, shuffled if they are sorted by label and so not in order of time."""
    buffered: list[Piece] = []
    runs: list[Label] = []
    for piece in pieces:
        buffered.append(piece)
        runs = [label for label, _ in itertools.groupby([*runs, *piece[1]])]
        if len(runs) > len(set(runs)):
            break
    else:
        if sum(len(piece[1]) for piece in buffered) >= _FEWEST_SORTED and len(runs) > 1:
            parts, targets, weights = zip(*buffered, strict=True)
            labels = [label for part in targets for label in part]
            order = np.random.default_rng(seed).permutation(len(labels))
            shuffled = None if weights[0] is None else np.concatenate(weights)[order]
            buffered = [(join_entries(parts).take(order), [labels[at] for at in order], shuffled)]
    yield from buffered
    yield from pieces


def _checked_beforehand(
    learner: Learner, source: Source, threads: int, welcome: Collection[Label]
) -> Iterator[RawBlock]:
    """Check all labels together, since a block of a sorted file shows only one."""
    if source.in_memory and len(head := [*itertools.islice(source.blocks(threads), 2)]) == 1:
        refuse_strange(learner.checked(_labels(learner, head[0], False)), learner.classes, welcome)
        return iter(head)
    labels: dict[Label, None] = {}
    with suppress(DataError):  # it comes again, once the rows before it have been learned
        for block in source.blocks(threads):
            labels |= dict.fromkeys(_labels(learner, block, source.from_file))
            if len(labels) > MOST_CLASSES + len(learner.classes):
                break
    refuse_strange(learner.checked([*labels]), learner.classes, welcome)
    return source.blocks(threads)


def _checked_as_they_come(
    learner: Learner, blocks: Iterator[RawBlock], welcome: Collection[Label]
) -> Iterator[RawBlock]:
    """Check each block, and all blocks so far together until they show a known label."""
    known, all_are_new = learner.classes, learner.knows_its_classes
    opening: list[Label] = []
    for block in blocks:
        if learner.knows_its_classes:
            labels = learner.checked(_labels(learner, block, True))
            all_are_new = all_are_new and {*known, *welcome}.isdisjoint(labels)
            if all_are_new:
                opening = [*dict.fromkeys(opening + labels)]
                try:
                    refuse_strange(opening, known, welcome)
                except StrangeLabelsError as error:
                    error.taints_earlier_rows = True
                    raise
            refuse_strange(labels, learner.classes, welcome)
        yield block


def _labels(learner: Learner, block: RawBlock, from_file: bool) -> list[Any]:
    return [*dict.fromkeys(_usable(learner, block, from_file)[1])]


def _as_list(targets: np.ndarray, from_file: bool) -> list[Any]:
    """List the targets. A file has no types, so whole numbers in it become integers."""
    if from_file and targets.dtype.kind == "f":
        is_whole = np.all((targets == np.rint(targets)) & (np.abs(targets) < 2**53))
        return (targets.astype(np.int64) if is_whole else targets).tolist()
    return unified(targets.tolist()) if from_file else targets.tolist()


def _entries(block: RawBlock, schema: Schema) -> Entries:
    entries = entries_of(cells_of(block), schema, lambda _, row, at: block.texts[at][row].as_py())
    return entries._replace(exposure=block.exposure)


def _usable(learner: Learner, block: RawBlock, from_file: bool) -> tuple[np.ndarray, list]:
    """Return the rows that have a target and a positive weight, and their targets."""
    target = block.target
    if target is None:
        raise DataError("Learning needs a target, but y is missing.")
    if not isinstance(target, np.ndarray):
        target = np.array(target.to_pylist(), object)
        usable = np.not_equal(target, np.array(None))
    else:
        usable = target == target
    if learner.schema.missing and not from_file:  # a file's reader has applied them
        usable &= ~np.array([is_gap(each, learner.schema) for each in target.tolist()], bool)
    check_weights(block.weights)
    rows = np.flatnonzero(usable if block.weights is None else usable & (block.weights > 0))
    return rows, _as_list(target[rows], from_file)
