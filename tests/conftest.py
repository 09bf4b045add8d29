import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import oracle
import pytest

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # or scikit-learn skips one of its checks

# A shell starts a background job with SIGINT ignored, and our child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture
def cli(tmp_path):
    """Runs `python cli.py ...` in a folder of its own, with temporary files in its `tmp`."""
    (tmp_path / "tmp").mkdir(exist_ok=True)

    def start(*arguments, env=None, **settings):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **settings}
        return subprocess.Popen(
            [sys.executable, ROOT / "cli.py", *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(tmp_path / "tmp"), **(env or {})},
            text=True,
            **settings,
        )

    def run(*arguments, **settings):
        process = start(*arguments, **settings)
        out, err = process.communicate()
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    run.start = start
    return run


@pytest.fixture
def small_table(tmp_path):
    """A CSV file, and its rules at confidence 0.6."""
    header, rows = oracle.random_table(random.Random(1), 400, [3, 4, 5, 6], classes=3)
    path = oracle.write_table(tmp_path / "small.csv", header, rows)
    return path, oracle.class_rules(header, rows, 0.6)
