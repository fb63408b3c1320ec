"""The functions that Dask runs. The scheduler imports this module, so it imports little."""

import pickle
import sys
from typing import Any


class Box:
    """A task's result. Dask leaves its structure alone, and asks its size when memory is short."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        from loclin.dataset.budget import size_of

        return size_of(self.value) + sys.getsizeof(self.value)


def run(function: bytes | Box, *inputs: Any) -> Box:
    """Call a pickled function, or one that a task has unpickled, on other tasks' results."""
    call = function.value if isinstance(function, Box) else pickle.loads(function)
    return Box(call(*(each.value if isinstance(each, Box) else each for each in inputs)))


def start_stranded(dask_scheduler: Any) -> None:
    """Work around a bug in Dask. This runs on the scheduler.

    A task that prefers a dead worker may run on any other. But if none was running when it
    became ready, Dask waits for the preferred one for ever.
    """
    if dask_scheduler.running:
        stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
        dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "loclin-stranded")
