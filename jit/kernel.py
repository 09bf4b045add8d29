"""The `kernel` and `jitable` decorators. Both leave the Python function in `py_func`."""

import functools
import os
import struct
import threading
import warnings
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from . import dependencies  # noqa: F401 (it reads the toolchain, which must happen at import)
from .signature import NARROW, Signature, describe, with_width

CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"

P = ParamSpec("P")
R = TypeVar("R")

_compiling = threading.Lock()
os.register_at_fork(
    before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
)


KERNELS: list["Kernel[Any, Any]"] = []


class Kernel(Generic[P, R]):
    """A function that is compiled for each signature that it is called with."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self._entries: dict[Signature, tuple[Callable[..., R], bool]] = {}
        KERNELS.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        frame: list[int] = []
        signature = describe(args, self.py_func, frame)
        known = self._entries.get(signature)
        if known is None:
            with _compiling:
                known = self._entries[signature] = self._entry(signature)
        entry, takes_frame = known
        return entry(struct.pack(f"{len(frame)}q", *frame)) if takes_frame else entry(*args)

    def _entry(self, signature: Signature) -> tuple[Callable[..., R], bool]:
        """The compiled function, and whether it takes a frame in place of the arguments."""
        if not CHECKED:
            try:
                from .cache import link

                return link(self, signature), True
            except Exception as error:  # linking rests on Numba's internals, which can fail any way
                _warn_once(repr(error))
        from .compiler import compile_plain

        return compile_plain(self.py_func, signature), False


kernel = Kernel


def compile_other_widths() -> None:
    """Each kernel that has been called with `Records`, for those of any other key."""
    for each in KERNELS:
        for signature in list(each._entries):
            for width in (*range(2, NARROW + 1), 0):
                with _compiling:
                    if (other := with_width(signature, width)) not in each._entries:
                        each._entries[other] = each._entry(other)


@functools.cache
def _warn_once(cause: str) -> None:
    """Python would repeat the warning, as Numba resets its record of them when it compiles."""
    message = f"Kernels run through plain Numba, which starts slowly: {cause}"
    warnings.warn(message, RuntimeWarning, stacklevel=1)


def jitable(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a plain function that kernels may call too. Python still runs it as it is written."""
    vars(function)["py_func"] = function
    return function
