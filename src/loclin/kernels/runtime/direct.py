"""Calling a kernel without Numba's dispatch, which costs more than scoring one row."""

from collections.abc import Callable
from typing import Any

import numba


class Direct:
    """The first call settles the arguments' types. Later ones must have the same, unchecked.

    `prepare` is applied to the first call's arguments only, to name the version to compile.
    """

    call: Callable[..., Any]

    def __init__(self, kernel: Any, prepare: Callable[..., tuple] = lambda *given: given) -> None:
        def first_call(*arguments: Any) -> Any:
            self.call = kernel.compile(tuple(map(numba.typeof, prepare(*arguments))))
            return self.call(*arguments)

        self.call = first_call
