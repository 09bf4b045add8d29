"""Compiles a kernel with Numba, to an object file that needs only the C library."""

import functools
import itertools
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.types import unliteral

from . import intrinsics
from .kernel import CHECKED, Kernel
from .lowering import INTRINSICS

_INLINED = {
    "_nrt": False,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}

# The caller owns every array, so there are no references to count.
_NO_COUNTING = "define void @NRT_incref(ptr) { ret void } define void @NRT_decref(ptr) { ret void }"


@functools.cache
def jitted(function: Any) -> Any:
    """Numba's dispatcher for a kernel, in which the kernels that it calls are dispatchers too."""
    scope = dict(function.__globals__)
    for name in function.__code__.co_names:
        value = scope.get(name)
        if isinstance(value, Kernel):
            scope[name] = jitted(value.function)
        elif hasattr(value, "is_jitable"):
            scope[name] = jitted(value)
        elif getattr(value, "__module__", None) == intrinsics.__name__:
            scope[name] = INTRINSICS[scope[name].__name__]
    options = {} if CHECKED else _INLINED
    compile_lazily = numba.njit(nogil=True, error_model="numpy", **options)
    dispatcher = compile_lazily(FunctionType(function.__code__, scope))
    # Left alone, Numba compiles a callee once more for each constant that it is called with.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template([*map(unliteral, args)], kws)
    return dispatcher


def compile_object(
    function: Callable[..., Any], signature: tuple[Any, ...], symbol: str, target: Any
) -> bytes:
    """Return an object file that defines `int64 symbol(int64 *frame)`."""
    scope = {"kernel": jitted(function), "carray": numba.carray, **INTRINSICS}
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
        raise TypeError(f"kernel {function.__name__} may allocate or raise: it needs {needs}")
    return bytes(target.emit_object(module))


def _arguments(signature: tuple[Any, ...], slots: Iterator[str], scope: dict[str, Any]) -> str:
    """The source text that rebuilds the arguments from a frame, as `kernel._describe` laid it."""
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
            scope[owner.__name__] = owner
            texts.append(f"{owner.__name__}({_arguments(members, slots, scope)})")
        else:
            texts.append(f"as_float({next(slots)})" if kind == "float" else next(slots))
    return ", ".join(texts)
