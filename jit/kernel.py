"""The `kernel` decorator: turns a call into a signature and a frame of 64-bit slots.

An array's slot is the address of its Python object, from which the kernel reads its data and shape.
"""

import functools
import os
import struct
from collections.abc import Callable
from typing import Annotated, Any, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A matrix with one record a row. A narrow record's width is compiled in, which unrolls its loops.
Records = Annotated[Array, "records"]
NARROW = 3

CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"

P = ParamSpec("P")
R = TypeVar("R")


class Kernel(Generic[P, R]):
    """A function that is compiled for each signature that it is called with."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self._entries: dict[tuple[Any, ...], Callable[[bytes], Any]] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        frame: list[int] = []
        signature = _describe(args, self.function, frame)
        if CHECKED:
            from .compiler import jitted

            return jitted(self.function)(*args)  # type: ignore[no-any-return]
        entry = self._entries.get(signature)
        if entry is None:
            from .cache import load

            entry = self._entries[signature] = load(self.function, signature)
        return entry(struct.pack(f"{len(frame)}q", *frame))  # type: ignore[no-any-return]


kernel = Kernel


def jitable(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a plain function that kernels may call too. Python still runs it as it is written."""
    vars(function)["is_jitable"] = True
    return function


def _describe(values: tuple[Any, ...], owner: Any, frame: list[int]) -> tuple[Any, ...]:
    """Add the values' slots to the frame, and return their types. `owner` annotates them."""
    signature: list[Any] = []
    for value, records in zip(values, _which_are_records(owner), strict=True):
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous:
                raise TypeError(f"{owner.__name__} takes only C-contiguous arrays")
            frame.append(id(value))
            width = value.shape[-1] if records and value.shape[-1] <= NARROW else 0
            signature.append(("array", value.dtype, value.ndim, width))
        elif isinstance(value, tuple):
            signature.append(("tuple", type(value), _describe(value, type(value), frame)))
        elif isinstance(value, float):
            frame += struct.unpack("q", struct.pack("d", value))
            signature.append(("float",))
        else:
            frame.append(int(value))
            signature.append(("int",))
    return tuple(signature)


@functools.cache
def _which_are_records(owner: Any) -> list[bool]:
    return [hint is Records for name, hint in owner.__annotations__.items() if name != "return"]
