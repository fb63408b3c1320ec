"""Partitions on this machine, worked on by threads."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from loclin.backends.base import Partitions, RemotePartitions, T, Tasks, Tour, U, reduce_in_tree
from loclin.dataset.budget import Budget, Lazy
from loclin.dataset.dataset import Dataset
from loclin.pool import ordered_map
from loclin.rows.encoded import Block


class ThreadPartitions(Partitions[T]):
    """The items of a sequence as partitions. Without a budget, mapped results are all kept."""

    def __init__(self, items: Sequence[T], threads: int, budget: Budget | None = None) -> None:
        self._items, self._threads = items, threads
        self._budget = budget or Budget(2**62)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> T:
        return self._items[index]

    def map(self, function: Callable[[T], U]) -> Partitions[U]:
        mapped = Lazy(lambda index: function(self[index]), len(self), self._budget)
        return ThreadPartitions(mapped, self._threads, self._budget)

    def reduce(self, function: Callable[[T], U], combine: Callable[[U, U], U]) -> U:
        results = ordered_map(lambda index: function(self[index]), range(len(self)), self._threads)
        return reduce_in_tree(combine, results)

    def stream(self, order: Iterable[int]) -> Iterator[T]:
        return ordered_map(self.__getitem__, order, self._threads)

    def tour(self, order: Iterable[int]) -> Tour:
        stream = self.stream(order)  # all tasks share it, so each partition is read once

        def visit(count: int, tasks: Tasks) -> list[list[Any]]:
            shared = list(itertools.islice(stream, count))
            return list(ordered_map(lambda task: [task(shared)], tasks, self._threads))

        return visit


def partitions(dataset: Dataset) -> Partitions[Block]:
    """Return a data set's blocks as partitions."""
    if isinstance(dataset.blocks, RemotePartitions):
        return dataset.blocks
    return ThreadPartitions(dataset.blocks, dataset.threads, dataset.budget)
