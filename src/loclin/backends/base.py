"""The interface between solvers and backends: map, and reduce in a fixed order."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")
U = TypeVar("U")

Sums = tuple[np.ndarray, ...]
Tasks = Sequence[Callable[[Sequence[Any]], Any]]  # each is given some partitions
Tour = Callable[[int, Tasks], list[list[Any]]]


class Partitions(Protocol[T_co]):
    """Pieces of the training rows. Their boundaries do not depend on the number of workers.

    Functions must be picklable and must leave their arguments unchanged.
    """

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> T_co: ...

    def map(self, function: Callable[[T_co], U]) -> "Partitions[U]":
        """Transform each partition. Results are kept while memory allows, else made again."""

    def reduce(self, function: Callable[[T_co], U], combine: Callable[[U, U], U]) -> U:
        """Apply the function to all partitions, and combine the results by `reduce_in_tree`."""

    def sum(self, function: Callable[[T_co, Any], Sequence[Any]], shared: Any) -> Sums:
        """Add function(partition, shared) over the partitions, part by part, in float64."""
        return self.reduce(partial(_sums, function, shared), _add_sums)

    def stream(self, order: Iterable[int]) -> Iterator[T_co]:
        """Yield the partitions in the given order, reading ahead."""

    def tour(self, order: Iterable[int]) -> Tour:
        """Start a pass in which several tasks each visit every partition once.

        Each call runs the tasks on their next few partitions, and returns every task's results:
        one for all of those partitions, or one for each.
        """


class RemotePartitions(Partitions[T]):
    """Partitions on other machines. Fetching one is slow, so solvers send the work to it."""

    lanes: int  # the workers' threads; consecutive partitions lie on different workers
    rows: float  # in a partition, on average

    @abstractmethod
    def visit(
        self, groups: Sequence[Sequence[tuple[int, Callable[[T], U]]]], combine: Callable[[U, U], U]
    ) -> list[U]:
        """Run every (index, function) at once, and combine each group's results in a tree."""


def _sums(function: Callable[[T, Any], Sequence[Any]], shared: Any, item: T) -> Sums:
    return tuple(np.asarray(part, np.float64) for part in function(item, shared))


def _add_sums(left: Sums, right: Sums) -> Sums:
    return tuple(np.asarray(a + b) for a, b in zip(left, right, strict=True))


def reduce_in_tree(combine: Callable[[T, T], T], items: Iterable[T]) -> T:
    """Combine neighbours in a binary tree whose shape depends only on the number of items.

    It holds one partial result per level. Every backend adds in this tree, so all round alike.
    """
    stack: list[T] = []
    for count, item in enumerate(items, 1):
        while count % 2 == 0:
            item, count = combine(stack.pop(), item), count // 2
        stack.append(item)
    result = stack.pop()
    while stack:
        result = combine(stack.pop(), result)
    return result
