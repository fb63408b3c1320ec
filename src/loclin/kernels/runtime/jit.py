"""How kernels are compiled."""

import functools
import inspect
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.types import unliteral

from loclin.kernels.runtime.cache import Cache
from loclin.kernels.runtime.compiler import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would make isnan miss NaN. Without Numba's runtime a kernel cannot allocate,
# but passing an array to a helper costs no atomic reference count.
_OPTIONS = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
INLINED = {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": HelperCompiler}


def kernel(function: Function) -> Function:
    """Compile at the first call, release the GIL, and keep the machine code on disk."""
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    compiled = numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    compiled._cache = Cache(function)
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, to be inlined in them."""
    compiled = numba.njit(**_OPTIONS, **INLINED)(function)
    # Numba would compile it once more for each constant that an argument starts out as.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template(tuple(map(unliteral, kinds)), named)
    return compiled


@functools.cache
def _fingerprint(module_name: str) -> int:
    """Of a module's source, and of the kernel files that it imports."""
    module = sys.modules[module_name]
    homes = {getattr(inspect.getmodule(value), "__name__", "") for value in vars(module).values()}
    homes -= {module_name, Cache.__module__}
    imported = sorted(home for home in homes if home.startswith("loclin.kernels."))
    parts = [numba.config.BOUNDSCHECK, *map(_fingerprint, imported)]
    return zlib.crc32(Path(str(module.__file__)).read_bytes() + repr(parts).encode())
