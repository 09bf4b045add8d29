"""Keeps compiled kernels on disk, and links them into this process.

A file's name is a digest of all that shaped its code, so a stale file is never found. A file that
is damaged, or a folder that cannot be written, costs a compilation and nothing else.
"""

import ctypes
import functools
import hashlib
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ..files import whole_file
from .kernel import Kernel

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_DIGEST_BYTES = 32
_lock = threading.Lock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def load(function: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[[bytes], Any]:
    """Return the kernel's machine code as a function of a frame."""
    with _lock:
        origin = [*_sources(function), *map(_text, Path(__file__).parent.glob("*.py"))]
        origin += [repr(signature), llvmlite.__version__, *_processor()]
        digest = hashlib.sha256("\0".join(sorted(origin)).encode()).hexdigest()
        symbol = f"{function.__name__}_{digest[:24]}"
        if not _engine().get_function_address(symbol):
            code = _machine_code(function, signature, symbol)
            _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine().finalize_object()
        return _ENTRY(_engine().get_function_address(symbol))


def folder() -> Path:
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(base), "rulevault")


def _machine_code(function: Callable[..., Any], signature: tuple[Any, ...], symbol: str) -> bytes:
    path = folder() / symbol
    with suppress(OSError):
        saved = path.read_bytes()
        if saved[:_DIGEST_BYTES] == hashlib.sha256(saved[_DIGEST_BYTES:]).digest():
            return saved[_DIGEST_BYTES:]
    logging.getLogger("rulevault").info(
        "Compiling kernels for this machine; later runs reuse them."
    )
    from .compiler import compile_object

    code = compile_object(function, signature, symbol, _target())
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with whole_file(path) as file:
            file.write(hashlib.sha256(code).digest() + code)
    return code


def _sources(function: Callable[..., Any]) -> Iterator[str]:
    """The text of the kernel's file and its callees' files, and the constants that they use."""
    yield _text(Path(function.__code__.co_filename))
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, Kernel):
            yield from _sources(value.function)
        elif callable(value) and hasattr(value, "is_jitable"):
            yield from _sources(value)
        elif isinstance(value, int | float):
            yield f"{name}={value}"


@functools.cache
def _text(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=3, jit=True)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
