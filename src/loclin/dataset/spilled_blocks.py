"""Encoded blocks on disk, for free text, whose words take far longer to look up than to read."""

import shutil
from collections.abc import Callable

from loclin.dataset.shuffle import Store
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows


def spilling(encode: Callable[[int], Block], store: Store, size: int) -> Callable[[int], Block]:
    """Write a block beside the spilled rows once it has had to be encoded again.

    The blocks take `size` bytes in all. They are only a cache, so at least as much stays free.
    """
    seen: set[int] = set()
    on_disk: dict[int, Block] = {}

    def block_at(index: int) -> Block:
        if kept := on_disk.get(index):
            return slice_rows(kept, 0, kept.targets.shape[0])
        block = encode(index)
        if (
            index in seen
            and store.spilled_bytes
            and shutil.disk_usage(store.folder).free > 2 * size
        ):
            on_disk[index] = store.write(block, index)
        seen.add(index)
        return block

    return block_at
