"""Turns a call's arguments into a signature, which is their types, and a frame of 64-bit slots.

An array's slot is the address of its Python object, from which the kernel reads its data and shape.
"""

import functools
import struct
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Signature = tuple[Any, ...]

# A matrix with one record a row. A narrow record's width is compiled in, which unrolls its loops.
Records = Annotated[Array, "records"]
NARROW = 3


def describe(values: tuple[Any, ...], owner: Any, frame: list[int]) -> Signature:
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
            signature.append(("tuple", type(value), describe(value, type(value), frame)))
        elif isinstance(value, float):
            frame += struct.unpack("q", struct.pack("d", value))
            signature.append(("float",))
        else:
            frame.append(int(value))
            signature.append(("int",))
    return tuple(signature)


def with_width(signature: Signature, width: int) -> Signature:
    """The signature for records of another width, which is 0 if they are not narrow."""
    changed = []
    for kind, *rest in signature:
        if kind == "tuple":
            rest[-1] = with_width(rest[-1], width)
        elif kind == "array" and rest[-1]:
            rest[-1] = width
        changed.append((kind, *rest))
    return tuple(changed)


@functools.cache
def _which_are_records(owner: Any) -> list[bool]:
    return [hint is Records for name, hint in owner.__annotations__.items() if name != "return"]
