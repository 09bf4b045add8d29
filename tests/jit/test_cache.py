"""The cache never runs the wrong code, and a kernel runs even when nothing else here works."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rulevault

MAIN = """
import sys
{before}
from rulevault.jit import kernel
import other
from other import STEPS, Pair, inner

@kernel
def outer(pair: Pair) -> int:
    return inner(pair.tens) * 10 + pair.ones + STEPS[0] + other.EXTRA

{after}
result = outer(Pair(tens=1, ones=2))
print(result, "compiled" if "rulevault.jit.compiler" in sys.modules else "cached")
"""
OTHER = """
from typing import NamedTuple
import numpy as np
from rulevault.jit import jitable

STEPS, EXTRA = np.array([0]), 0
Pair = NamedTuple("Pair", [("tens", int), ("ones", int)])

@jitable
def inner(n):
    return n + 0
"""


@pytest.fixture
def run(tmp_path):
    """Runs a kernel in a new process. Modules in `tmp_path` come before the installed ones."""
    (tmp_path / "other.py").write_text(OTHER)

    def run(before="", after="", **env):
        (tmp_path / "main.py").write_text(MAIN.format(before=before, after=after))
        env = {**os.environ, "NUMBA_CACHE_DIR": "cache", "NUMBA_BOUNDSCHECK": "0", **env}
        command = [sys.executable, "-B", "main.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True, umask=0).strip()

    return run


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("n + 0", "n + 1", 22),
        ('("tens", int), ("ones", int)', '("ones", int), ("tens", int)', 12),
        ("np.array([0]), 0", "np.array([100]), 0", 112),
        ("np.array([0]), 0", "np.array([0]), 200", 212),
    ],
)
def test_an_edit_to_another_file_is_compiled(run, tmp_path, old, new, result):
    assert [run(), run()] == ["12 compiled", "12 cached"]
    (tmp_path / "other.py").write_text(OTHER.replace(old, new))
    assert run() == f"{result} compiled"


def test_each_python_numpy_and_numba_has_its_own_code(run, tmp_path):
    assert run() == "12 compiled"
    assert run(before="sys.abiflags += 't'") == "12 compiled"
    assert run(before="import numpy; numpy.__version__ += '.post1'") == "12 compiled"
    assert run() == "12 cached"
    (tmp_path / "numba").mkdir()
    for path in Path(importlib.util.find_spec("numba").origin).parent.iterdir():
        if path.name == "_version.py":
            (tmp_path / "numba/_version.py").write_text(path.read_text() + "# another build")
        else:
            (tmp_path / "numba" / path.name).symlink_to(path)
    assert run() == "12 compiled"


def test_an_upgrade_under_a_live_process_poisons_nothing(run):
    upgrade = f"open('other.py', 'w').write({OTHER.replace('n + 0', 'n + 1')!r})"
    assert [run(after=upgrade), run()] == ["12 compiled", "22 compiled"]


def test_code_from_a_compiler_that_changed_after_import_is_not_kept(run, tmp_path):
    source, copy = Path(rulevault.__file__).parent, tmp_path / "rulevault"
    shutil.copytree(source / "jit", copy / "jit")
    for path in source.glob("*.py"):
        shutil.copy(path, copy)
    assert run(after="open('rulevault/jit/compiler.py', 'a').write('# new')") == "12 compiled"
    assert not list(tmp_path.glob("cache/rulevault/*"))


def test_damage_or_an_unwritable_folder_costs_a_compilation(run, tmp_path):
    run()
    (path,) = tmp_path.glob("cache/rulevault/*")
    path.write_bytes(path.read_bytes()[:-9])
    assert [run(), run()] == ["12 compiled", "12 cached"]
    assert run(NUMBA_CACHE_DIR="main.py/not-a-folder") == "12 compiled"


def test_code_that_another_user_could_have_written_is_not_run(run, tmp_path):
    run()
    (path,) = tmp_path.glob("cache/rulevault/*")
    path.chmod(0o660)
    assert [run(), run()] == ["12 compiled", "12 cached"]
    assert run(before="import os; os.geteuid = lambda: os.getuid() + 1") == "12 compiled"
    path.parent.chmod(0o777)
    assert run() == "12 compiled"


@pytest.mark.parametrize("disabled", ["0", "1"])
@pytest.mark.parametrize("broken", ["", "import llvmlite.binding as b; b.ObjectFileRef = None"])
def test_kernels_run_without_the_linker_or_with_the_jit_disabled(run, capfd, broken, disabled):
    assert run(before=broken, NUMBA_DISABLE_JIT=disabled) == "12 compiled"
    assert ("plain Numba" in capfd.readouterr().err) == bool(broken)
