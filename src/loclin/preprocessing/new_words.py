"""Keeping a stream's words out of the model until enough rows have had them."""

import numpy as np

from loclin.columns.keys import is_free_text, read_only, table_of
from loclin.columns.schema import Schema
from loclin.kernels.encode.tokens import count_waiting
from loclin.kernels.hash_table import look_up
from loclin.preprocessing.vocabulary import FEWEST_NAMED_ROWS
from loclin.rows.entries import Entries

_MOST_WAITING = 2**18 - 1


class NewWords:
    """Counts rare words in memory only, since a saved hash would let anyone test for one."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.clear()

    def clear(self) -> None:
        self._room = _MOST_WAITING if self._schema.word_columns else 0
        self._waiting = table_of(np.zeros(0, np.int64), self._room)

    def make_room(self) -> None:
        if self._room < _MOST_WAITING // 4:
            self.clear()

    def held_back(self, entries: Entries, features: np.ndarray) -> Entries:
        """Set to 0 the cell of each word that is still rare, and not in the table of features."""
        if not self._schema.word_columns:
            return entries
        keys, counts = entries.keys, np.empty(len(entries.keys), np.int64)
        look_up(read_only(keys), features, counts)
        new = np.flatnonzero(counts < 0)
        if not len(new := new[is_free_text(keys[new], self._schema.word_columns)]):
            return entries
        self._room = count_waiting(keys[new], self._waiting, self._room, counts)
        cells = entries.cells.copy()
        cells[new[counts[: len(new)] < FEWEST_NAMED_ROWS]] = 0
        return entries._replace(cells=cells)
