"""Partitions that stay on a cluster's workers between rounds."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from loclin.backends.base import Partitions, RemotePartitions, T, Tasks, Tour, U
from loclin.backends.dask_cluster import Cluster, Future

Edit = Callable[[int, Any], Any]  # transforms a partition, given its index


class DaskPartitions(RemotePartitions[T], Sequence[T]):
    """Stored items and a chain of lazy edits, which runs once when a round first needs it."""

    def __init__(
        self, cluster: Cluster, stored: list[Future], edits: tuple[Edit, ...], rows: float
    ) -> None:
        self.cluster, self.lanes, self.rows = cluster, len(cluster.lanes), rows
        self._stored, self._edits = stored, edits

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, index: Any) -> Any:
        return self.peek([(range(len(self))[index], lambda item: item)])[0]

    def edited(self, length: int, edit: Callable[[int, T], U]) -> "DaskPartitions[U]":
        """Return the first `length` partitions, each edited lazily."""
        return DaskPartitions(self.cluster, self._stored[:length], (*self._edits, edit), self.rows)

    def map(self, function: Callable[[T], U]) -> Partitions[U]:
        return self.edited(len(self), lambda _, item: function(item))

    def reduce(self, function: Callable[[T], U], combine: Callable[[U, U], U]) -> U:
        return self.cluster.reduce(combine, self.cluster.map(function, self._materialized()))[0]

    def stream(self, order: Iterable[int]) -> Iterator[T]:
        return map(self.__getitem__, order)

    def tour(self, order: Iterable[int]) -> Tour:
        return partial(_visit, self.cluster, self._materialized(), iter(order))

    def visit(
        self, groups: Sequence[Sequence[tuple[int, Callable[[T], U]]]], combine: Callable[[U, U], U]
    ) -> list[U]:
        made, submit = self._materialized(), self.cluster.submit
        futures = [[submit(call, made[at], lane=at) for at, call in group] for group in groups]
        return self.cluster.reduce(combine, *futures)

    def peek(self, jobs: Sequence[tuple[int, Callable[[T], U]]]) -> list[U]:
        """Return each (index, function)'s result, and keep nothing more on the workers."""
        futures = []
        for index, function in jobs:
            edit = partial(_edit, self._edits, then=function)
            futures.append(self.cluster.submit(edit, self._stored[index], index))
        return self.cluster.gather(futures)

    def close(self) -> None:
        """Free the workers of these partitions, and of all that was made from them."""
        if self.cluster.client.status == "running":
            self.cluster.client.cancel(self._stored)

    def _materialized(self) -> list[Future]:
        if self._edits:
            edit = self.cluster.share(partial(_edit, self._edits))
            self._stored = [
                self.cluster.submit(operator.call, edit, stored, index, lane=index)
                for index, stored in enumerate(self._stored)
            ]
            self._edits = ()
        return self._stored


def _visit(
    cluster: Cluster, partitions: list[Future], order: Iterator[int], count: int, tasks: Tasks
) -> list[list[Any]]:
    """Run the nth task n partitions ahead of the first, which keeps every worker busy."""
    # A lane's visits travel together, so what they share is sent once.
    by_lane = defaultdict(list)
    for first in islice(order, count):
        for n in range(len(tasks)):
            index = (first + n) % len(partitions)
            by_lane[index % len(cluster.lanes)].append((n, first, index))
    futures = []
    for lane, visits in by_lane.items():
        visit_each = partial(_visit_each, [tasks[n] for n, _, _ in visits])
        futures.append(cluster.submit(visit_each, *(partitions[v[2]] for v in visits), lane=lane))
    results = zip(chain(*by_lane.values()), chain(*cluster.gather(futures)), strict=True)
    by_task: list[list[Any]] = [[] for _ in tasks]
    for (n, _, _), result in sorted(results, key=operator.itemgetter(0)):
        by_task[n].append(result)
    return by_task


def _visit_each(tasks: Tasks, *partitions: Any) -> list[Any]:
    return [task([partition]) for task, partition in zip(tasks, partitions, strict=True)]


def _edit(edits: tuple[Edit, ...], item: Any, index: int, then: Callable | None = None) -> Any:
    for edit in edits:
        item = edit(index, item)
    return then(item) if then else item
