"""Compiles a kernel with Numba: to an object file that needs only the C library, or plainly."""

import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba

from . import intrinsics
from .dependencies import globals_of
from .lowering import INTRINSICS
from .signature import Signature

_INLINED = {
    "_nrt": False,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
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
    scope = {"kernel": _dispatcher(function, inlined=True), "carray": numba.carray, **INTRINSICS}
    slots = (f"frame[{index}]" for index in itertools.count())
    call = f"kernel({_arguments(signature, slots, scope)})"
    returns_nothing = function.__annotations__["return"] is None
    body = f"{call}; return 0" if returns_nothing else f"return {call}"
    exec(f"def entry(frame): {body}", scope)
    frame = numba.types.CPointer(numba.int64)
    compiled = numba.cfunc(numba.int64(frame))(scope["entry"])

    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.link_in(llvm.parse_assembly(_NO_COUNTING))
    module.get_function(compiled.native_name).name = symbol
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


def _arguments(signature: Signature, slots: Iterator[str], scope: dict[str, Any]) -> str:
    """The source text that rebuilds the arguments from a frame, as `describe` laid it."""
    texts = []
    for kind, *details in signature:
        if kind == "array":
            dtype, dimensions, width = details
            # NumPy's C ABI: after the object's header come the data, the rank and the shape.
            fields = f"as_words({next(slots)} + {object.__basicsize__})"
            shape = [f"as_words({fields}[2])[{axis}]" for axis in range(dimensions)]
            shape[-1] = str(width) if width else shape[-1]
            scope[dtype.name] = dtype.type
            texts.append(f"carray(as_pointer({fields}[0]), ({', '.join(shape)},), {dtype.name})")
        elif kind == "tuple":
            owner, members = details
            name = f"tuple_{len(scope)}"
            scope[name] = owner
            texts.append(f"{name}({_arguments(members, slots, scope)})")
        else:
            texts.append(f"as_float({next(slots)})" if kind == "float" else next(slots))
    return ", ".join(texts)
