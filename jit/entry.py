"""The LLVM function that unpacks a frame, as `signature.describe` laid it, and calls a kernel."""

import itertools
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from .signature import Signature

_WORD = ir.IntType(64)
_WORDS = _WORD.as_pointer()


def entry_module(compiled: Any, signature: Signature, symbol: str) -> ir.Module:
    """Defines `int64 symbol(int64 *frame)`. It calls `numba_raise` if the kernel can fail."""
    context, kernel = compiled.target_context, compiled.fndesc
    module = context.create_module(symbol)
    entry = ir.Function(module, ir.FunctionType(_WORD, [_WORDS]), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())

    def word(words: Any, index: int) -> Any:
        return builder.load(builder.gep(words, [_WORD(index)]))

    def array(kind: Any, slot: Any, width: int) -> Any:
        """NumPy's C ABI: after the object's header come the data, the rank and the shape."""
        fields = builder.inttoptr(builder.add(slot, _WORD(object.__basicsize__)), _WORDS)
        sizes = builder.inttoptr(word(fields, 2), _WORDS)
        shape = [word(sizes, axis) for axis in range(kind.ndim)]
        shape[-1] = _WORD(width) if width else shape[-1]
        size = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        strides = [*itertools.accumulate(shape[:0:-1], builder.mul, initial=size)][::-1]
        made = context.make_array(kind)(context, builder)
        data = builder.inttoptr(word(fields, 0), made.data.type)
        return populate_array(made, data, shape, strides, size, meminfo=None)._getvalue()

    def values(kinds: Any, described: Signature, slots: Iterator[Any]) -> Iterator[Any]:
        for kind, (form, *details) in zip(kinds, described, strict=True):
            if form == "array":
                yield array(kind, next(slots), details[2])
            elif form == "tuple":
                yield context.make_tuple(builder, kind, [*values(kind, details[1], slots)])
            else:
                yield builder.bitcast(next(slots), context.get_value_type(kind))

    slots = (word(entry.args[0], index) for index in itertools.count())
    arguments = [*values(kernel.argtypes, signature, slots)]
    status, result = context.call_conv.call_function(
        builder,
        context.declare_function(module, kernel),
        kernel.restype,
        kernel.argtypes,
        arguments,
    )
    with cgutils.if_unlikely(builder, status.is_error):
        builder.call(ir.Function(module, ir.FunctionType(ir.VoidType(), []), "numba_raise"), [])
    returns_nothing = kernel.restype == types.none
    builder.ret(
        _WORD(0) if returns_nothing else context.cast(builder, result, kernel.restype, types.int64)
    )
    return module
