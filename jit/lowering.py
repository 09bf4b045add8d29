"""The LLVM form of each function in `intrinsics`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .intrinsics import GOLDEN

INT = types.int64
I64 = ir.IntType(64)


def _lowered(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda context, builder, _, args: emit(builder, *args)


def popcount(typing: Any, word: Any) -> Any:
    return _lowered(INT(INT), lambda builder, word: builder.ctpop(word))


def lowest_bit(typing: Any, word: Any) -> Any:
    return _lowered(INT(INT), lambda builder, word: builder.cttz(word, cgutils.true_bit))


def scramble(typing: Any, word: Any) -> Any:
    def emit(builder: Any, word: Any) -> Any:
        return builder.lshr(builder.mul(word, I64(GOLDEN)), I64(1))

    return _lowered(INT(INT), emit)


def product_at_least(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def emit(builder: Any, *words: Any) -> Any:
        a, b, c, d = (builder.sext(word, ir.IntType(128)) for word in words)
        return builder.icmp_signed(">=", builder.mul(a, b), builder.mul(c, d))

    return _lowered(types.boolean(INT, INT, INT, INT), emit)


def product_shifted(typing: Any, a: Any, b: Any, shift: Any) -> Any:
    def emit(builder: Any, *words: Any) -> Any:
        a, b, shift = (builder.zext(word, ir.IntType(128)) for word in words)
        return builder.trunc(builder.lshr(builder.mul(a, b), shift), I64)

    return _lowered(INT(INT, INT, INT), emit)


def float_bits(typing: Any, value: Any) -> Any:
    return _lowered(INT(types.float64), lambda builder, value: builder.bitcast(value, I64))


def copy_32(typing: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = [
            builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
            for kind, array, offset in ((target, *args[:2]), (source, *args[2:]))
        ]
        cgutils.raw_memcpy(builder, *pointers, I64(32), 1)
        return context.get_dummy_value()

    return types.none(target, INT, source, INT), emit


def prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        address = builder.bitcast(address, cgutils.voidptr_t)
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.none(array, INT), emit


_TYPERS: list[Callable[..., Any]] = [popcount, lowest_bit, scramble, product_at_least]
_TYPERS += [product_shifted, float_bits, copy_32, prefetch]
INTRINSICS = {typer.__name__: intrinsic(typer) for typer in _TYPERS}
