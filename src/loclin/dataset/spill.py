"""The temporary file for arrays that do not fit in memory."""

import io
import tempfile
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from loclin.errors import ResourceError, hint


class SpillFile:
    """A file that no other process can open, and that is removed even if this one is killed.

    Threads take turns at its one position, since Windows cannot read or write at a given place.
    """

    def __init__(self, folder: str) -> None:
        self.size = 0
        self._folder, self._lock = folder, threading.Lock()
        try:
            self._file: io.FileIO = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from None

    def write(self, array: np.ndarray) -> Any:
        """Append an array, and return a handle that reads slices of it."""
        rest = _bytes_of(np.ascontiguousarray(array))
        with self._lock:
            start, self.size = self.size, self.size + len(rest)
            try:
                self._file.seek(start)
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError as error:
                raise self._failure(error) from None
        return _DiskArray(self, start, array.shape, array.dtype)

    def read_into(self, array: np.ndarray, start: int) -> None:
        # Mapping the file instead would count its pages as this process's memory.
        rest = _bytes_of(array)
        with self._lock:
            self._file.seek(start)
            while rest:
                if not (count := self._file.readinto(rest)):
                    raise ResourceError(f"The temporary file in {self._folder} was cut short.")
                rest = rest[count:]

    def close(self) -> None:
        self._file.close()

    def _failure(self, error: OSError) -> ResourceError:
        return ResourceError(
            f"Cannot write the rows that do not fit in memory to {self._folder}: "
            f"{error.strerror}. " + hint("Try another --temp-dir.")
        )


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


@dataclass(slots=True)
class _DiskArray:
    file: SpillFile
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        first, last, _ = rows.indices(self.shape[0])
        array = np.empty((last - first, *self.shape[1:]), self.dtype)
        self.file.read_into(array, self.start + first * array.strides[0])
        return array
