"""Raw rows cached in memory, so that they can be split and read again cheaply."""

import hashlib
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from loclin.columns.schema import Schema
from loclin.dataset.order import groups_of
from loclin.io.source import Source
from loclin.rows.raw import RawBlock
from loclin.rows.select import take_rows


@dataclass(eq=False, slots=True)  # slots let the fields replace the properties of `Source`
class CachedRows(Source):
    """Blocks in memory, with what their source inferred."""

    in_memory = True
    parts: list[RawBlock]
    schema: Schema = field()
    notes: list[str] = field(default_factory=list)
    from_file: bool = False

    def __post_init__(self) -> None:
        self.parts = [block for block in self.parts if len(block)]
        self.n_rows: int = sum(map(len, self.parts))

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        return iter(self.parts)

    def fingerprint(self) -> str:
        return hashlib.sha256(pickle.dumps(self.parts)).hexdigest()

    def split(self, n: int, rng: np.random.Generator, by_group: bool = False) -> tuple[Self, Self]:
        """Return n random rows, or about as many in whole groups, and then the other rows."""
        keys = [block.groups for block in self.parts if block.groups is not None]
        if by_group and keys:
            distinct, at = np.unique(groups_of(np.concatenate(keys), 0), return_inverse=True)
            chosen = (rng.permutation(len(distinct)) < len(distinct) * n / self.n_rows)[at]
        else:
            chosen = rng.permutation(self.n_rows) < n
        masks = np.split(chosen, np.cumsum([len(block) for block in self.parts]))
        first = map(select_rows, self.parts, masks)
        second = map(select_rows, self.parts, map(np.logical_not, masks))
        return replace(self, parts=[*first]), replace(self, parts=[*second])


def cache_rows(
    source: Source, most_bytes: int, threads: int, rng: np.random.Generator
) -> tuple[CachedRows, int]:
    """Return all rows, or a uniform sample if they exceed `most_bytes`, and the number read."""
    blocks: list[RawBlock] = []
    share, size, n_read = 1.0, 0, 0
    for block in source.blocks(threads):
        n_read += len(block)
        blocks.append(select_rows(block, rng.random(len(block)) < share))
        size += _size(blocks[-1])
        while size > most_bytes:
            blocks = [select_rows(b, rng.random(len(b)) < 0.5) for b in blocks if len(b)]
            share, size = share / 2, sum(map(_size, blocks))
    return CachedRows(blocks, source.schema, source.notes, source.from_file), n_read


def select_rows(block: RawBlock, mask: np.ndarray) -> RawBlock:
    return take_rows(block, np.flatnonzero(mask))


def _size(block: RawBlock) -> int:
    parts = (block.numbers, *block.texts, *(block.sparse or ()), block.target)
    return sum(part.nbytes for part in parts if part is not None) if len(block) else 0
