"""The memory budget, and a lazy sequence that caches its items while the budget allows."""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import is_dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from loclin.errors import ResourceError, hint

T = TypeVar("T")

# The interpreter, the libraries and the compiled kernels.
PROCESS_BYTES = 280 * 10**6
_USUAL_BYTES = 10**9


def size_of(item: Any) -> int:
    """Return the bytes of all arrays in nested tuples, lists, dicts and dataclasses."""
    if is_dataclass(item):
        item = vars(item)
    if isinstance(item, dict):
        item = list(item.values())
    if isinstance(item, tuple | list):
        return sum(map(size_of, item))
    return item.nbytes if isinstance(item, np.ndarray) else 0


def parsing_bytes(n_columns: int) -> int:
    """Estimate what a wide table costs each thread that parses it, however few its rows."""
    return 5000 * n_columns


def return_freed_memory() -> None:
    """Return freed memory to the system, since allocators keep it and it counts as in use."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class Budget:
    """Reserves the bytes that a job needs, and uses the rest to cache items that can be remade."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.headroom = 0  # what a larger budget would spend on more threads, before the model
        self.is_caching = True  # False if each is needed only once
        self._required = self._sample_bytes = 0
        self._cached: dict[tuple[object, int], tuple[Any, int]] = {}
        self._cached_bytes = 0
        self._lock = threading.Lock()

    @property
    def spare(self) -> int:
        """The bytes that can still be required."""
        return self.total - self._required

    @property
    def room(self) -> float:
        """The bytes that cached items may take. The rest is for a sample, and for waste."""
        room = max(0, min(0.8 * self.spare, self.spare - self._sample_bytes))
        return room if self.is_caching else 0

    def require(self, size: int, purpose: str, *, is_last: bool = True) -> None:
        """Set bytes aside, evicting cached items to make room, or refuse with a size that works."""
        with self._lock:
            if size > self.spare:
                raise self._refusal(self._required + size, purpose, is_last)
            self._required += size
            cached_before = self._cached_bytes
            while self._cached_bytes > self.room:
                self._cached_bytes -= self._cached.popitem()[1][1]
        if self._cached_bytes < cached_before:
            return_freed_memory()

    def expect_sample(self, size: int) -> None:
        """Cache fewer items, to leave room for a copy of some rows."""
        self._sample_bytes = max(self._sample_bytes, size)
        self.require(0, "a sample")

    def _refusal(self, needed: int, purpose: str, is_last: bool) -> ResourceError:
        # Before the rows are read, the model's size is unknown, so the advice leaves room for it.
        advised = needed + self.headroom if is_last else max(2 * needed, _USUAL_BYTES)
        needed, advised = (-(-size // 10**7) * 10 for size in (needed, advised))
        return ResourceError(
            f"A memory budget of {self.total / 10**6:,.0f} MB is too small for {purpose}: "
            f"at least {needed:,} MB is needed. Raise it with "
            + hint(f"--memory {advised}MB.", f'memory="{advised}MB".')
        )

    def release(self, size: int) -> None:
        """Give back bytes that were required."""
        with self._lock:
            self._required -= size

    def cache(self, name: tuple[object, int], item: Any, n_alike: int) -> None:
        """Cache one of `n_alike` items if it fits. Passes are cyclic, so the first to come stay."""
        size = size_of(item)
        if size * n_alike > 2 * self.room:  # a small share would cost memory and save no time
            return
        with self._lock:
            if name not in self._cached and self._cached_bytes + size <= self.room:
                self._cached[name] = item, size
                self._cached_bytes += size

    def find(self, name: tuple[object, int]) -> Any:
        """Return the item cached under this name, or None."""
        return self._cached.get(name, (None,))[0]

    def clear(self) -> None:
        """Drop all cached items."""
        with self._lock:
            self._cached, self._cached_bytes = {}, 0


class Lazy(Sequence[T]):
    """The items make(0), make(1), ..., cached in the budget if one is given. Thread-safe."""

    def __init__(self, make: Callable[[int], T], length: int, budget: Budget | None = None) -> None:
        self._make, self._length, self._budget = make, length, budget
        self._owner = object()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(self._length))

    def __getitem__(self, index: Any) -> Any:
        name = self._owner, range(self._length)[index]
        item = self._budget.find(name) if self._budget else None
        if item is None:
            item = self._make(name[1])
            if self._budget:
                self._budget.cache(name, item, self._length)
        return item
