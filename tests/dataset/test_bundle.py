import numpy as np
import pytest
from scipy import sparse

from loclin.dataset.bundle import bundles_of
from loclin.dataset.shuffle import RANKS, chunk_of
from loclin.rows.keyed import Cells
from loclin.rows.ragged import SparseCells
from loclin.rows.select import join_rows


@pytest.mark.parametrize("are_sorted", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_a_range_of_ranks_gives_its_rows_of_every_chunk(seed, are_sorted):
    rng, chunks, table, first = np.random.default_rng(seed), [], [], 0
    for n in rng.choice([0, 1, 40], 12):
        numbers = rng.integers(99, size=(n, 3)).astype(rng.choice(["i2", "i2", "f8"]))
        wide = sparse.csr_array(rng.random((n, 9)) * (rng.random((n, 9)) < rng.choice([0, 0.3])))
        target = np.arange(2.0 * first, 2 * (first + n))[::2]  # with gaps in memory
        cells = Cells(SparseCells(wide.indptr, wide.indices, wide.data), numbers, None, target)
        chunk = chunk_of(cells, first, seed)
        table.append(np.column_stack([numbers, wide.toarray(), target])[chunk.rows])
        chunks.append(chunk.sorted() if are_sorted else chunk)
        first += n
    ranks = np.concatenate([chunk.ranks for chunk in chunks])
    for low, high in [(0, RANKS), np.sort(ranks)[[5, 30]]]:
        found = [bundle.read(low, high, most_bytes=500) for bundle in bundles_of(chunks)]
        is_wanted = (low <= ranks) & (ranks.astype(int) < high)
        assert np.array_equal(np.concatenate([part[0] for part in found]), ranks[is_wanted])
        cells = join_rows([part for _, parts in found for part in parts])
        wide = sparse.csr_array(cells.sparse[::-1], (is_wanted.sum(), 9)).toarray()
        rows = np.column_stack([cells.numbers, wide, cells.target])
        assert np.array_equal(rows, np.vstack(table)[is_wanted])
