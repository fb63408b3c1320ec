"""Encoding one row at a time, into arrays that are made beforehand."""

from loclin.preprocessing.encoder import Encoder
from loclin.rows.entries import Entries


class RowEncoder:
    """Each call overwrites `row`. It takes rows of up to `room` entries."""

    def __init__(self, encoder: Encoder, example: Entries, room: int) -> None:
        self._encode, self.row = encoder.feature_map.encode, encoder.feature_map.empty(1, room)

    def __call__(self, entries: Entries) -> None:
        self._encode(entries, self.row)
