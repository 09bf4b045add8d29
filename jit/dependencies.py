"""All that shapes a kernel's machine code, from which the cache makes its key.

A kernel is described by the bytecode and values in this process, never by its source file, which an
upgrade may have replaced since it was imported.
"""

import functools
import importlib.util
import sys
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

_CONSTANT = (int, float, complex, str, bytes, frozenset, slice, Enum, np.dtype)


def toolchain() -> list[bytes]:
    """The compiler as it is on disk now: this package, and the file with Numba's version."""
    numba = importlib.util.find_spec("numba")
    paths = sorted(Path(__file__).parent.glob("*.py"))
    paths += Path(numba.origin).parent.glob("_version.py") if numba and numba.origin else []
    return [path.read_bytes() for path in paths]


TOOLCHAIN = toolchain()
ABI = sys.implementation.cache_tag, sys.abiflags, object.__basicsize__, np.__version__


@functools.cache
def globals_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The globals that a function names. Read once, so the key and the compiler see the same."""
    names = sorted(set(_names(function.__code__)))
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for prefix, module in list(found.items()):
        if isinstance(module, ModuleType):  # `layout.KEY_BITS` is compiled in as well
            members = vars(module)
            found |= {
                f"{prefix}.{name}": members[name]
                for name in names
                if isinstance(members.get(name), int | float | tuple | np.generic | np.ndarray)
            }
    return found


def fingerprint(value: Any) -> str:
    """Text that is the same in every process, and differs if the value would compile otherwise."""
    if hasattr(value, "py_func"):
        return _function_fingerprint(value.py_func)
    if isinstance(value, CodeType):
        return fingerprint((value.co_code, value.co_consts, value.co_names, value.co_varnames))
    if isinstance(value, tuple):
        return f"{getattr(value, '_fields', '')}({', '.join(map(fingerprint, value))})"
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}{value.tobytes().hex()}"
    if isinstance(value, np.generic):
        return f"{value.dtype}({value.item()!r})"
    if hasattr(value, "__name__"):  # a module, a function or a class, which may be a named tuple
        return f"{getattr(value, '__module__', '')}.{value.__name__}{getattr(value, '_fields', '')}"
    # Anything else cannot be compiled in: it is a global that shares its name with an attribute.
    return repr(value if isinstance(value, _CONSTANT) else type(value))


@functools.cache
def _function_fingerprint(function: Callable[..., Any]) -> str:
    returns_nothing = function.__annotations__.get("return") is None
    return fingerprint((function.__code__, returns_nothing, *globals_of(function).items()))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
