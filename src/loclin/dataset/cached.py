"""Raw rows held in memory, so that several models can be timed on the same ones."""

from collections.abc import Iterator

import numpy as np

from loclin.columns.schema import Schema
from loclin.dataset.order import groups_of
from loclin.io.source import Source
from loclin.rows.raw import RawBlock
from loclin.rows.select import take_rows


class HeldRows(Source):
    in_memory = True
    n_rows: int

    def __init__(self, blocks: list[RawBlock], origin: Source) -> None:
        self._blocks, self._origin = [block for block in blocks if len(block)], origin
        self.n_rows = sum(map(len, blocks))

    @property
    def schema(self) -> Schema:
        return self._origin.schema

    @property
    def notes(self) -> list[str]:
        return self._origin.notes

    @property
    def from_file(self) -> bool:
        return self._origin.from_file

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        return iter(self._blocks)

    def fingerprint(self) -> str:
        return f"{self._origin.fingerprint()}/{self.n_rows}"

    def split(
        self, n: int, rng: np.random.Generator, *, keeps_groups: bool = False
    ) -> tuple["HeldRows", "HeldRows"]:
        """n random rows, or about as many in whole groups; and the others."""
        keys = [block.groups for block in self._blocks if block.groups is not None]
        if keeps_groups and keys:
            distinct, at = np.unique(groups_of(np.concatenate(keys), 0), return_inverse=True)
            chosen = (rng.permutation(len(distinct)) < len(distinct) * n / self.n_rows)[at]
        else:
            chosen = rng.permutation(self.n_rows) < n
        masks = np.split(chosen, np.cumsum([len(block) for block in self._blocks]))
        pairs = list(zip(self._blocks, masks, strict=False))
        return (
            HeldRows([select_rows(block, mask) for block, mask in pairs], self._origin),
            HeldRows([select_rows(block, ~mask) for block, mask in pairs], self._origin),
        )


def hold(
    source: Source, most_bytes: int, threads: int, rng: np.random.Generator
) -> tuple[HeldRows, int]:
    """All rows, or if they are too large a uniform sample; and the number that were read."""
    blocks: list[RawBlock] = []
    share, size, n_read = 1.0, 0, 0
    for block in source.blocks(threads):
        n_read += len(block)
        blocks.append(select_rows(block, rng.random(len(block)) < share))
        size += _size(blocks[-1])
        while size > most_bytes:
            blocks = [
                select_rows(each, rng.random(len(each)) < 0.5) for each in blocks if len(each)
            ]
            share, size = share / 2, sum(map(_size, blocks))
    return HeldRows(blocks, source), n_read


def select_rows(block: RawBlock, mask: np.ndarray) -> RawBlock:
    return take_rows(block, np.flatnonzero(mask))


def _size(block: RawBlock) -> int:
    parts = (block.numbers, *block.texts, *(block.sparse or ()), block.target)
    return sum(part.nbytes for part in parts if part is not None) if len(block) else 0
