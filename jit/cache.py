"""Keeps compiled kernels on disk, and links them into this process.

A file's name is a digest of all that shaped its code, so a stale file is never found. Code is run
only from a folder and a file that no other user could have written. A cache that fails that test,
is damaged or cannot be written costs a compilation and nothing else.
"""

import ctypes
import functools
import hashlib
import logging
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ..files import whole_file
from .dependencies import ABI, TOOLCHAIN, fingerprint, toolchain
from .signature import Signature

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_DIGEST_BYTES = 32


def link(kernel: Any, signature: Signature) -> Callable[[bytes], Any]:
    """Return the kernel's machine code as a function of a frame. One thread calls at a time."""
    key = _platform() + fingerprint((kernel, signature))
    symbol = f"{kernel.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:24]}"
    if not _engine().get_function_address(symbol):
        path = cache_folder() / symbol
        code = _read(path) or _compile(kernel.py_func, signature, path)
        _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
        _engine().finalize_object()
    address = _engine().get_function_address(symbol)
    if not address:
        raise LookupError("the linker did not find a kernel in its object file")
    return _ENTRY(address)


def cache_folder() -> Path:
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(base), "rulevault")


def can_keep_kernels() -> bool:
    with suppress(OSError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        return _is_ours_alone(cache_folder().stat()) and os.access(cache_folder(), os.W_OK)
    return False


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        if _is_ours_alone(path.parent.stat()):
            with path.open("rb") as file:
                digest, code = file.read(_DIGEST_BYTES), file.read()
                if _is_ours_alone(os.fstat(file.fileno())) and digest == _digest(path, code):
                    return code
    return None


def _compile(function: Callable[..., Any], signature: Signature, path: Path) -> bytes:
    can_save = can_keep_kernels()
    logging.getLogger("rulevault").info(
        "Compiling kernels for this machine; later runs reuse them."
        if can_save
        else f"Compiling kernels; they are not kept, as {path.parent} is not yours alone to write."
    )
    from .compiler import compile_object

    code = compile_object(function, signature, path.name, _target())
    with suppress(OSError):
        if can_save and toolchain() == TOOLCHAIN:  # or else the key names another compiler
            with whole_file(path) as file:
                os.fchmod(file.fileno(), 0o600)
                file.write(_digest(path, code) + code)
    return code


def _is_ours_alone(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _digest(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


@functools.cache
def _platform() -> str:
    """The part of the key that all kernels share."""
    compiler = hashlib.sha256(b"".join(TOOLCHAIN)).hexdigest()
    return repr((compiler, ABI, llvmlite.__version__, llvm.get_process_triple(), _processor()))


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
