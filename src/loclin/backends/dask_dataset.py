"""The training rows on a cluster: read, counted and shuffled by the workers.

Rows get the ranks that they would get on one machine, so the order, the sample and the held-out
rows are the same as there. Only the blocks are larger, to make a task worth its overhead.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter, methodcaller
from statistics import fmean
from typing import NamedTuple

import numpy as np

from loclin.backends.dask_cluster import Cluster, Future, connect
from loclin.backends.dask_input import parts_of
from loclin.backends.dask_partitions import DaskPartitions
from loclin.columns.schema import Schema
from loclin.dataset.budget import PROCESS_BYTES, Budget
from loclin.dataset.dataset import Dataset
from loclin.dataset.order import with_groups_and_times
from loclin.dataset.shuffle import Ranges, RankedChunk, chunk_of, merge_chunks
from loclin.dataset.survey import Survey, survey_of
from loclin.errors import DataError
from loclin.io.source import Source
from loclin.preprocessing.scaling import TargetScaling
from loclin.preprocessing.statistics import Statistics, StatisticsMerger, merge, summarize
from loclin.progress import Progress
from loclin.rows.encoded import Block
from loclin.rows.exposure import block_of_rates
from loclin.rows.keyed import Cells, narrowed, sample_columns, widened
from loclin.rows.select import join_rows
from loclin.settings import Resources, Settings, Task

_FAN = (
    16  # the fan-in and fan-out of each shuffle stage, so that tasks grow as n log n with the parts
)
_MOST_BLOCKS_JOINED = 16
_FEWEST_ROWS = 8000


class _Read(NamedTuple):
    cells: Cells | None
    statistics: Statistics | None


class ClusterDataset(Dataset):
    blocks: DaskPartitions[Block]

    def _visit(self, jobs: list[tuple[int, Callable[[Block], Block]]]) -> list[Block]:
        return self.blocks.peek(jobs)

    def _edited(self, length: int, edit: Callable[[int, Block], Block]) -> Sequence[Block]:
        return self.blocks.edited(length, edit)


@contextlib.contextmanager
def prepare_on_cluster(
    source: Source,
    settings: Settings,
    resources: Resources,
    *,
    progress: Progress,
    target_scaling: TargetScaling = TargetScaling(),
) -> Iterator[Dataset]:
    """Do what `prepare` does, but keep the blocks on the workers. The budget is the driver's."""
    budget = Budget(resources.memory)
    budget.require(0 if source.in_memory else PROCESS_BYTES, "the program itself", is_last=False)
    with connect(resources.cluster, resources.threads, resources.temp_dir) as cluster:
        chunks, statistics = _ingest(cluster, source, settings, target_scaling, progress)
        sample = partial(_sample, cluster, chunks)
        survey = survey_of(statistics, source, settings, sample, target_scaling)
        bounds = survey.bounds(_count_partitions(survey)).tolist()
        shuffled = _shuffle(cluster, chunks, bounds, 0)
        del chunks, sample  # or the workers would keep them
        blocks: DaskPartitions[Block] = DaskPartitions(
            cluster, shuffled, (partial(_encode, survey),), survey.n_rows / len(shuffled)
        )
        with contextlib.closing(blocks):
            yield ClusterDataset.of(survey, blocks, budget=budget, threads=resources.threads)


def _ingest(
    cluster: Cluster,
    source: Source,
    settings: Settings,
    scaling: TargetScaling,
    progress: Progress,
) -> tuple[list[Future], Statistics | None]:
    """Return a sorted chunk for each part that has rows, and the statistics of all."""
    parts = enumerate(parts_of(cluster, source))
    read_part = partial(_read, settings.task, scaling.variance_power)
    reads = [cluster.submit(read_part, part, lane=lane) for lane, part in parts]
    if not reads:
        return [], None
    counted = cluster.map(_count_rows, reads)
    sizes = cluster.gather(counted, lambda: progress("Reading", fmean(f.done() for f in counted)))
    (statistics,) = cluster.reduce(_merge, cluster.map(attrgetter("statistics"), reads))
    rank = partial(_rank, source.schema, settings)
    starts = itertools.accumulate(sizes, initial=0)
    chunks = [
        cluster.submit(partial(rank, start, size), read)
        for read, start, size in zip(reads, starts, sizes, strict=False)
        if size
    ]
    return chunks, statistics


def _count_partitions(survey: Survey) -> int:
    """Choose the count from the data alone, so that sums do not depend on the workers."""
    joined = min(math.sqrt(survey.n_blocks), _MOST_BLOCKS_JOINED)
    # Multiples of 4 divide evenly among few workers.
    count = 4 * math.ceil(survey.n_blocks / joined / 4)
    return min(count, max(survey.n_blocks, survey.n_rows // _FEWEST_ROWS))


def _shuffle(cluster: Cluster, chunks: list[Future], bounds: list[int], first: int) -> list[Future]:
    """Return one merged chunk between each two bounds, on lanes counted from `first`."""
    if len(bounds) == 2 and len(chunks) <= _FAN:
        return cluster.in_batches(merge_chunks, chunks, _FAN, first)
    count, result = len(bounds) - 1, []
    step = _FAN ** max(0, math.ceil(math.log(count, _FAN) - 1e-9) - 1)
    for start in range(0, count, step):
        edges = bounds[start : start + step + 1]
        cut = methodcaller("within", edges[0], edges[-1])
        pieces = cluster.map(cut, chunks) if count > 1 else chunks
        if len(edges) > 2 or len(pieces) > _FAN:
            pieces = cluster.in_batches(merge_chunks, pieces, _FAN)
        result += _shuffle(cluster, pieces, edges, first + start)
    return result


def _sample(cluster: Cluster, chunks: list[Future], ranges: Ranges, keys: np.ndarray) -> np.ndarray:
    samples = cluster.map(partial(_sample_chunk, ranges, keys), chunks)
    return cluster.reduce(partial(np.append, axis=0), samples)[0]


# The rest runs on the workers.


def _read(task: Task | None, variance_power: float | None, part: Source) -> _Read:
    merger, pieces = StatisticsMerger(), []
    for raw in part.blocks():
        cells, statistics = summarize(block_of_rates(raw, variance_power), task)
        merger.add(statistics)
        pieces.append(narrowed(cells))
    return _Read(join_rows(pieces) if pieces else None, merger.total())


def _count_rows(read: _Read) -> int:
    return read.statistics.n_rows if read.statistics else 0


def _merge(left: Statistics | None, right: Statistics | None) -> Statistics | None:
    return merge([left, right]) if left and right else left or right


def _rank(
    schema: Schema, settings: Settings, first_row: int, n_rows: int, read: _Read
) -> RankedChunk:
    # After a worker's death, a part is read again.
    if read.cells is None or _count_rows(read) != n_rows:
        raise DataError("The input changed during training.")
    cells = with_groups_and_times(read.cells, first_row, schema, settings)
    return chunk_of(cells, first_row, settings.seed if settings.shuffle else None).sorted()


def _sample_chunk(ranges: Ranges, keys: np.ndarray, chunk: RankedChunk) -> np.ndarray:
    pieces = (chunk.within(low, high) for low, high in ranges)
    samples = [sample_columns(piece.cells, np.arange(len(piece.ranks)), keys) for piece in pieces]
    return np.concatenate(samples)


def _encode(survey: Survey, index: int, chunk: RankedChunk) -> Block:
    rows = np.arange(len(chunk.ranks))
    return survey.encoder.assemble([(widened(chunk.cells), rows)], rows, survey.labels)
