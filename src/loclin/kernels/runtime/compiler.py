"""Numba's compiler, less the work that kernels do not need.

Kernels have no closures, array expressions or reference counts, and a helper is only ever inlined.
"""

import functools
from typing import Any

from numba.core import typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder

_WRAPPER = "_ZN7cpython"  # starts the name of the function that unpacks Python's arguments
_NEEDLESS_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,  # it adds the statements that release references
)


class _KernelLibrary(JITCodeLibrary):
    """Leaves out the round of optimisation that only serves to remove reference counts."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not (function.is_declaration or function.name.startswith(_WRAPPER)):
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """Makes no machine code."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


_call_type = types.BaseFunction.get_call_type
_known_call_type = functools.cache(lambda *call: _call_type(*call, {}))


def _remembered_call_type(function: Any, context: Any, arguments: Any, named: Any) -> Any:
    """Numba would search all overloads of an operator or built-in again at each use."""
    if named:
        return _call_type(function, context, arguments, named)
    return _known_call_type(function, context, tuple(arguments))


class KernelCompiler(CompilerBase):
    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        # The caller holds Numba's compiler lock, so no other code is compiled with this change.
        before = types.BaseFunction.get_call_type
        types.BaseFunction.get_call_type = _remembered_call_type
        try:
            return super().compile_extra(function)
        finally:
            types.BaseFunction.get_call_type = before

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _NEEDLESS_PASSES]
        pipeline.finalize()
        return [pipeline]


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        # Callers find a version by its entry point, which can be any distinct built-in function.
        key = object().__sizeof__
        compiled.target_context.insert_user_function(key, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=key)
