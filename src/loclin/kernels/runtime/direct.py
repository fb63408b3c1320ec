"""Calling a kernel without Numba's dispatch, which costs more than scoring one row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

Step = Callable[[], Any]


def compiled_for(kernel: Any, *arguments: Any) -> Callable[..., Any]:
    """Return the kernel's version for arguments of these types. It checks none later."""
    return kernel.compile(tuple(map(numba.typeof, arguments)))


def bound(kernel: Any, *arguments: Any) -> Step:
    """Bind a kernel to arrays whose contents change between calls."""
    return partial(compiled_for(kernel, *arguments), *arguments)


class Direct:
    """The first call settles the arguments' types. Later ones must have the same, unchecked.

    `prepare` is applied to the first call's arguments only, to name the version to compile.
    """

    call: Callable[..., Any]

    def __init__(self, kernel: Any, prepare: Callable[..., tuple] = lambda *given: given) -> None:
        def first_call(*arguments: Any) -> Any:
            self.call = compiled_for(kernel, *prepare(*arguments))
            return self.call(*arguments)

        self.call = first_call
