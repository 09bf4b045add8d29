"""A short way through Numba, from a kernel's bytecode to LLVM IR that is not yet optimized.

Numba's own way optimizes each function and makes machine code of it, and then does both again
inside each caller. This leaves that to one pass over the whole kernel.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.codegen import CPUCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

# Passes for what no kernel has: closures, `with`, array expressions and literal dispatch.
_SKIPPED = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "inline_overloads",
    "nopython_rewrites",
}
_remembered_call_type = functools.cache(
    lambda function, context, args, resolve=types.Function.get_call_type: resolve(
        function, context, args, {}
    )
)


class Frontend(CompilerBase):  # type: ignore[misc]
    """A `pipeline_class` for `numba.njit`."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.flags.no_compile = True
        state.library = _Unoptimized(state.targetctx.codegen(), state.func_id.func_qualname)
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if step.name() not in _SKIPPED
        ]
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Callers find a function by its entry point, which must be some builtin of its own."""
        result = super().compile_extra(function)
        stand_in = result.library.__sizeof__
        result.target_context.insert_user_function(stand_in, result.fndesc, [result.library])
        return result._replace(entry_point=stand_in)


def modules_of(library: Any) -> Iterator[Any]:
    """The LLVM modules of a compiled function and of all that it calls. Callers come first."""
    if isinstance(library, _Unoptimized):
        yield library._final_module
        for callee in dict.fromkeys(library._linking_libraries):
            yield from modules_of(callee)
    else:
        yield library._get_module_for_linking()


@contextmanager
def remembering_types() -> Iterator[None]:
    """Numba works out the type of `a + b` anew at each place, several times over."""
    resolve = types.Function.get_call_type

    def call_type(function: Any, context: Any, args: Any, keywords: Any) -> Any:
        if keywords:
            return resolve(function, context, args, keywords)
        return _remembered_call_type(function, context, tuple(args))

    with global_compiler_lock:
        types.Function.get_call_type = call_type
        try:
            yield
        finally:
            types.Function.get_call_type = resolve


class _Unoptimized(CPUCodeLibrary):  # type: ignore[misc]
    def add_llvm_module(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True


class _Lower(Lower):  # type: ignore[misc]
    """Reads and writes an array's element in a few instructions, where Numba takes about fifty."""

    def lower_getitem(self, kind: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if (pointer := self._element(array.name, index.name)) is None:
            return super().lower_getitem(kind, expr, array, index, signature)
        dtype = self.typeof(array.name).dtype
        value = self.context.unpack_value(self.builder, dtype, pointer)
        return self.context.cast(self.builder, value, dtype, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        if (pointer := self._element(array.name, index.name)) is None:
            super().lower_setitem(array, index, value, signature)
        else:
            dtype = self.typeof(array.name).dtype
            self.context.pack_value(self.builder, dtype, self._cast_var(value, dtype), pointer)

    def _element(self, array: str, index: str) -> Any:
        """A pointer to it, or None unless the index is one integer for each axis of a C array."""
        builder, kind, places = self.builder, self.typeof(array), self.typeof(index)
        axes = [*places] if isinstance(places, types.BaseTuple) else [places]
        if not isinstance(kind, types.Array) or kind.layout != "C" or kind.ndim != len(axes):
            return None
        if not all(isinstance(each, types.Integer) for each in axes):
            return None
        field = self.context.data_model_manager[kind].get_field_position
        fields, values, offset = self.loadvar(array), [self.loadvar(index)], None
        if isinstance(places, types.BaseTuple):
            values = cgutils.unpack_tuple(builder, values[0], len(axes))
        for axis, (each, value) in enumerate(zip(axes, values, strict=True)):
            size = builder.extract_value(fields, [field("shape"), axis])
            place = self.context.cast(builder, value, each, types.intp)
            if each.signed:  # a negative index counts from the end
                is_negative = builder.icmp_signed("<", place, place.type(0))
                place = builder.select(is_negative, builder.add(place, size), place)
            offset = place if offset is None else builder.add(builder.mul(offset, size), place)
        return builder.gep(builder.extract_value(fields, field("data")), [offset])


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    _name = "rulevault_lowering"
    lowering_class = _Lower
