"""What the reader of each file format offers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from loclin.columns.schema import Schema
from loclin.io.source import Request
from loclin.io.streams import Input
from loclin.rows.raw import RawBlock

Job = Callable[[], RawBlock]  # whose texts and labels may be dictionary arrays


class Reader(ABC):
    """One input with its columns settled. Built from (input, head, request)."""

    input: Input
    schema: Schema
    notes: Sequence[str]
    reads_folder_keys = False

    @staticmethod
    def recognises(head: bytes, request: Request) -> bool:
        """Tell whether an input that starts like this is in the reader's format."""
        return True

    @abstractmethod
    def jobs(self) -> Iterator[Job]:
        """Read the input in order, leaving the parsing of each chunk to any thread."""

    def split(self, size: int) -> list[Self]:
        """Return readers of consecutive parts of about `size` bytes."""
        parts = []
        for part in self.input.ranges(size):
            parts.append(reader := copy.copy(self))
            reader.input = part
        return parts
