"""An input as parts that workers read for themselves."""

import os
import socket
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from loclin.backends.dask_cluster import Cluster, Future
from loclin.dataset.cached import CachedRows
from loclin.errors import ResourceError
from loclin.io.memory.dask_collections import PartitionedSource
from loclin.io.source import Source
from loclin.rows.raw import RawBlock
from loclin.rows.select import take_rows


def parts_of(cluster: Cluster, source: Source) -> list[Future]:
    """Return futures of the source's parts, in order, assigned to the workers in turn."""
    if isinstance(source, PartitionedSource):
        return cluster.client.compute(source.delayed())
    makers: Iterator[Any]
    if source.in_memory:
        makers = (partial(CachedRows, [_detached(raw)], source.schema) for raw in source.blocks())
    else:
        makers = (partial(_if_visible, part, _sizes(part)) for part in source.partitions())
    return [cluster.submit(make, lane=lane) for lane, make in enumerate(makers)]


def _sizes(source: Source) -> dict[str, int | None]:
    local = (path for path in source.paths if "://" not in path)
    return {path: os.path.getsize(path) if os.path.isfile(path) else None for path in local}


def _if_visible(source: Source, drivers_sizes: dict[str, int | None]) -> Source:
    for path, size in _sizes(source).items():
        if size != drivers_sizes[path]:
            sees = "cannot see" if size is None else "sees a different file at"
            raise ResourceError(
                f"A worker on {socket.gethostname()} {sees} {path}. Workers read the data for "
                "themselves, so it must be on storage that all share, under the same path."
            )
    return source


def _detached(block: RawBlock) -> RawBlock:
    """Copy the Arrow arrays, since a slice would be pickled with the whole of its parent."""

    def copied(array: Any) -> Any:
        return pa.concat_arrays([array]) if isinstance(array, pa.Array) else array

    texts, kept = tuple(map(copied, block.texts)), take_rows(block.kept, np.arange(len(block)))
    return replace(block, texts=texts, target=copied(block.target), kept=kept)
