"""Runs another miner's function so that it behaves alike on every pool.

It always works on copies of its arguments and on a `TaskStore`, even in the driver's process. It
travels by cloudpickle, so it may be a lambda, or belong to a script or a notebook.
"""

import dis
import functools
import inspect
import io
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import CodeType
from typing import Any

import cloudpickle
import numpy as np
from zlib_ng.zlib_ng import crc32

from ...errors import UsageError
from ...storage import Bucket, BufferManager, PageStore, TaskStore
from .base import Task
from .transfer import dump_with_buckets

# A store is among them because it refuses to be pickled, with the reason.
_WATCHED = (list, dict, set, bytearray, np.ndarray, int, float, str, tuple, PageStore)


def isolated_tasks(
    store: PageStore, function: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]
) -> list[Task[tuple[bytes, list[Bucket]]]]:
    """A task for each item, which gives its pickled result and the buckets that it wrote."""
    call, common = dump_with_buckets((function, shared, _numbers(function)), cloudpickle.Pickler)
    dumped = (dump_with_buckets(item, cloudpickle.Pickler) for item in items)
    return [
        Task(_run, call, item, common, own, version, len(items))
        for (item, own), version in zip(dumped, store.reserve_versions(len(items)), strict=True)
    ]


def _run(
    buffers: BufferManager,
    call: bytes,
    item: bytes,
    common: set[Bucket],
    own: set[Bucket],
    version: int,
    step: int,
) -> tuple[bytes, list[Bucket]]:
    function, shared, numbers = pickle.loads(call)
    for name, _ in numbers.items() - _numbers(function).items():
        raise UsageError(f"A worker has another value of {name}; pass it as an argument.")
    arguments = pickle.loads(item), *shared
    buffers.store = store = TaskStore(buffers.store, common | own, version, step)
    before = _checksums(function, arguments)
    result = function(buffers, *arguments)
    after = _checksums(function, arguments)
    for name, checksum in before.items():
        if after.get(name) != checksum:
            raise UsageError(
                f"The task changed {name}, which the driver would never see; return the result, "
                "or write it to a bucket."
            )
    return cloudpickle.dumps(result), store.finish()


def _numbers(function: Any) -> dict[str, str]:
    """A module's variables do not travel with its functions, so a worker may have older ones."""
    variables = _variables(function, set())
    return {name: repr(value) for name, value in variables if isinstance(value, int | float)}


def _checksums(function: Any, arguments: Sequence[Any]) -> dict[str, int]:
    """Of the places outside a function where it might leave its results.

    A library's object that it names, such as a logger, may change as it likes.
    """
    while isinstance(function, functools.partial):
        arguments = [*arguments, *function.args, *function.keywords.values()]
        function = function.func
    given = {f"its argument {number}": each for number, each in enumerate(arguments, 2)}
    named = dict(_variables(function, set()))
    module = getattr(function, "__module__", None)
    owners = {name: each for name, each in given.items() if not callable(each)}
    owners |= {n: each for n, each in named.items() if type(each).__module__ == module}
    owners["its object"] = getattr(function, "__self__", function)
    places = given | named
    for name, owner in owners.items():
        places |= {f"`{n}` of {name}": part for n, part in getattr(owner, "__dict__", {}).items()}
    checksums = {}
    for name, value in places.items():
        if isinstance(value, _WATCHED):
            with suppress(TypeError, pickle.PicklingError):  # such as a module's list of locks
                _DataPickler(file := io.BytesIO()).dump(value)
                checksums[name] = crc32(file.getbuffer())
    return checksums


class _DataPickler(pickle.Pickler):
    """Takes classes and functions by their identity. What it writes is compared, never loaded."""

    def reducer_override(self, part: object) -> Any:
        is_code = inspect.isfunction(part) or (inspect.isclass(part) and part is not int)
        return (int, (id(part),)) if is_code else NotImplemented


def _variables(function: Any, seen: set[Any]) -> Iterator[tuple[str, Any]]:
    """The outer variables that a function names, and those of its module's that it calls."""
    function = getattr(function, "__func__", function)
    if inspect.isfunction(function) and function not in seen:
        seen.add(function)
        code, module = function.__code__, function.__globals__
        named = {name: module[name] for name in _global_names(code) if name in module}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                named[name] = cell.cell_contents
        for name, value in named.items():
            yield f"the variable `{name}`", value
            if getattr(value, "__module__", None) == function.__module__:
                yield from _variables(value, seen)


@functools.lru_cache(maxsize=256)
def _global_names(code: CodeType) -> frozenset[str]:
    """`inspect.getclosurevars` takes attributes for globals, and misses comprehensions."""
    names = (op.argval for op in dis.get_instructions(code) if op.opname.endswith("_GLOBAL"))
    return frozenset(names).union(*map(_global_names, filter(inspect.iscode, code.co_consts)))
