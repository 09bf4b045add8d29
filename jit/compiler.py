"""Compiles a kernel with Numba: to an object file that needs only the C library, or plainly."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba

from . import intrinsics
from .dependencies import globals_of
from .entry import entry_module
from .frontend import Frontend, modules_of, remembering_types
from .lowering import INTRINSICS
from .signature import Signature

_INLINED = {
    "_nrt": False,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": Frontend,
}

# The caller owns every array, so there are no references to count.
_NO_COUNTING = "define void @NRT_incref(ptr) { ret void } define void @NRT_decref(ptr) { ret void }"


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Set NUMBA_DISABLE_JIT aside for a kernel, and leave it in force for the user's own code."""
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = disabled


@_jit_enabled()
def compile_plain(function: Callable[..., Any], signature: Signature) -> Any:
    """Return a function of the kernel's own arguments, which runs under Numba's runtime."""
    return _dispatcher(function, inlined=False).compile(_numba_types(signature))


@_jit_enabled()
def compile_object(
    function: Callable[..., Any], signature: Signature, symbol: str, target: Any
) -> bytes:
    """Return an object file that defines `int64 symbol(int64 *frame)`."""
    dispatcher, kinds = _dispatcher(function, inlined=True), _numba_types(signature)
    with remembering_types():
        dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds]
    module = llvm.parse_assembly(str(entry_module(compiled, signature, symbol)))
    module.data_layout = str(target.target_data)
    for part in (*dict.fromkeys(modules_of(compiled.library)), llvm.parse_assembly(_NO_COUNTING)):
        module.link_in(part, preserve=True)
    for value in (*module.functions, *module.global_variables):
        if value.name != symbol and not value.is_declaration:
            value.linkage = "internal"
    passes = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    needs = [f.name for f in module.functions if f.name.startswith(("numba_", "NRT_", "Py", "_Py"))]
    if needs:
        raise TypeError(f"a kernel may allocate or raise: it needs {needs}")
    return bytes(target.emit_object(module))


@functools.cache
def _dispatcher(function: Any, inlined: bool) -> Any:
    """Numba's dispatcher for a kernel, in which the functions that it calls are dispatchers too."""
    scope = function.__globals__ | globals_of(function)
    for name, value in globals_of(function).items():
        if hasattr(value, "py_func"):
            scope[name] = _dispatcher(value.py_func, inlined=inlined)
        elif getattr(value, "__module__", None) == intrinsics.__name__:
            scope[name] = INTRINSICS[value.__name__]
    compile_lazily = numba.njit(nogil=True, error_model="numpy", **(_INLINED if inlined else {}))
    dispatcher = compile_lazily(FunctionType(function.__code__, scope))
    if inlined:
        # Left alone, Numba compiles a callee once more for each constant that it is called with.
        template, unliteral = dispatcher.get_call_template, numba.types.unliteral
        dispatcher.get_call_template = lambda args, kws: template([*map(unliteral, args)], kws)
    return dispatcher


def _numba_types(signature: Signature) -> tuple[Any, ...]:
    types = []
    for kind, *details in signature:
        if kind == "array":
            types.append(numba.types.Array(numba.from_dtype(details[0]), details[1], "C"))
        elif kind == "tuple":
            types.append(numba.types.BaseTuple.from_types(_numba_types(details[1]), details[0]))
        else:
            types.append(numba.float64 if kind == "float" else numba.int64)
    return tuple(types)
