"""`compile` leaves nothing for a later run to compile."""

import json
import subprocess
import sys

# A new process, so that only the trials have called any kernel.
_UNREACHED = """
import importlib, json, pkgutil, rulevault
from rulevault.commands.trials import TRIALS, run_trial
from rulevault.jit.dependencies import globals_of
from rulevault.jit.kernel import KERNELS

for trial in TRIALS:
    run_trial(trial)
for name in "classifier export ingest mining model query report storage".split():
    package = importlib.import_module(f"rulevault.{name}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
reached = [each for each in KERNELS if each._entries]
for each in reached:
    named = globals_of(each.py_func).values()
    reached += [callee for callee in named if hasattr(callee, "py_func") and callee not in reached]
print(json.dumps([len(KERNELS), [each.__name__ for each in KERNELS if each not in reached]]))
"""


def test_the_trials_reach_every_kernel():
    done = subprocess.run([sys.executable, "-c", _UNREACHED], capture_output=True, check=True)
    kernels, unreached = json.loads(done.stdout)
    assert kernels > 100 and unreached == []


def test_the_command_and_a_folder_that_others_can_write(cli, tmp_path):
    assert cli("compile").stdout.startswith("The kernels are in")
    (tmp_path / "open" / "rulevault").mkdir(parents=True)
    (tmp_path / "open" / "rulevault").chmod(0o777)
    refused = cli("compile", env={"NUMBA_CACHE_DIR": str(tmp_path / "open")})
    assert refused.returncode == 2 and "cannot be kept" in refused.stderr
