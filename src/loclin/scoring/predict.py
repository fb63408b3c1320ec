"""Scoring a source of any size, on all threads or on a cluster, in the input's order."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from loclin.dataset.budget import PROCESS_BYTES, Budget, parsing_bytes, size_of
from loclin.dataset.reservoir import RowSample
from loclin.io.source import Source
from loclin.model.model import Model
from loclin.pool import ordered_map
from loclin.progress import Progress, silent
from loclin.rows.raw import RawBlock
from loclin.settings import Resources

Result = TypeVar("Result")

# A smaller piece is done before another thread has woken.
_FEWEST_ROWS, _FEWEST_LINEAR_ROWS = 256, 8192
_MOST_ROWS = 16_384
_THREAD_BYTES = 60 * 10**6  # text being parsed, pieces being scored, and their results
_MOST_SCORES = 2**18  # bounds a piece's memory when classes are many


def threads_within(model: Model, resources: Resources) -> int:
    """The threads that the memory budget has room for, to score a file."""
    budget = Budget(resources.memory)
    parsing = parsing_bytes(len(model.encoder.schema.features))
    budget.require(PROCESS_BYTES + parsing + size_of([model.terms, model.online]), "this model")
    return max(1, min(resources.threads, budget.spare // (_THREAD_BYTES + parsing)))


def map_scores(
    model: Model,
    source: Source,
    finish: Callable[[RawBlock, np.ndarray], Result],
    threads: int,
    counts: Counter[str] | None = None,
    progress: Progress = silent,
    cluster: Any = None,
    *,
    sample: RowSample | None = None,
) -> Iterator[Result]:
    """Yield finish(rows, scores) for consecutive pieces of a source that conforms to the model.

    A piece goes from raw values to its result on one thread, while it is still in that core's
    cache. `counts` gathers the missing and unseen values, and `sample` some of the rows.
    """
    if cluster is not None:

        def work(model: Model, part: Source, counts: Counter[str], sample: Any) -> list[Result]:
            return list(map_scores(model, part, finish, 1, counts, sample=sample))

        for results in map_parts(work, model, source, cluster, threads, counts, progress, sample):
            yield from results
        return

    fewest_rows = _FEWEST_ROWS if model.n_anchors else _FEWEST_LINEAR_ROWS
    most_rows = max(1, min(_MOST_ROWS, _MOST_SCORES // model.encoder.n_scores))

    def pieces() -> Iterator[RawBlock]:
        for block in source.blocks(threads):
            if sample:
                sample.add(block)
            busy = max(1, min(threads, len(block) // fewest_rows))
            n_pieces = busy * -(-len(block) // (busy * most_rows))
            step = -(-len(block) // n_pieces)
            for start in range(0, len(block), step):
                yield block.slice(start, start + step)
            progress("Scoring", source.bytes_read / source.size_hint if source.size_hint else None)

    def run(piece: RawBlock) -> tuple[Result, Counter[str] | None]:
        found: Counter[str] | None = None if counts is None else Counter()
        return finish(piece, model.scores(piece, found)), found

    for result, found in ordered_map(run, pieces(), threads):
        if counts is not None:
            counts.update(found)
        yield result


def map_parts(
    work: Callable[[Model, Source, Any, RowSample | None], Result],
    model: Model,
    source: Source,
    address: Any,
    threads: int,
    counts: Counter[str] | None = None,
    progress: Progress = silent,
    sample: RowSample | None = None,
) -> Iterator[Result]:
    """Yield work(model, part, counts, sample) for each part in order, from the workers.

    Without a cluster's address, the whole source is one part, which is done here.
    """
    if address is None:
        yield work(model, source, counts, sample)
        return

    from loclin.backends.dask_cluster import Future, connect
    from loclin.backends.dask_input import parts_of

    is_sampled = sample is not None

    def counted(model: Model, part: Source) -> tuple[Result, Counter[str], RowSample | None]:
        found: Counter[str] = Counter()
        own = RowSample(model.encoder) if is_sampled else None
        return work(model, part, found, own), found, own

    with connect(address, threads) as cluster:
        shared = cluster.share(replace(model, online=None))
        parts = deque(parts_of(cluster, source))
        n_parts = len(parts)
        running: deque[Future] = deque()
        for done in range(n_parts):
            while parts and len(running) < 2 * len(cluster.lanes):
                running.append(cluster.submit(counted, shared, parts.popleft()))
            ((result, found, own),) = cluster.gather([running.popleft()])
            if counts is not None:
                counts.update(found)
            if sample:
                sample.include(own)
            progress("Scoring", (done + 1) / n_parts)
            yield result
