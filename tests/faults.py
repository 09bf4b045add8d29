"""Ways to hurt a run or a store. The tests use a few seeds of each, and bench/soak.py many."""

import hashlib
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

CLI = [sys.executable, str(Path(__file__).resolve().parent.parent / "cli.py")]

# The command line, made to signal itself at its n-th report of progress in a stage.
SIGNALLING = """
import contextlib, os, sys
from rulevault import cli
from rulevault.commands import searching
stage, left, number, whom = sys.argv[1], *map(int, sys.argv[2:4]), sys.argv[4]

def progress(name, done, total):
    global left
    left -= name.startswith(stage)
    if left == 0:
        left = -1
        workers = open(f"/proc/self/task/{os.getpid()}/children").read().split()
        print("signalled", *workers, file=sys.stderr, flush=True)
        for pid in {"driver": [os.getpid()], "group": [0], "worker": workers[:1]}[whom]:
            os.kill(int(pid), number)

searching.progress_bar = lambda: contextlib.nullcontext(progress)
sys.exit(cli.main(sys.argv[5:]))
"""


def run(arguments, folder, command=CLI, **settings):
    (folder / "tmp").mkdir(exist_ok=True)
    done = subprocess.run(
        [*command, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder / "tmp")},
        capture_output=True,
        text=True,
        start_new_session=True,
        timeout=200,
        **settings,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def signalled(arguments, folder, stage, nth, number, whom="driver"):
    """Run to a signal, and check that no worker outlives the driver."""
    done = run(
        [stage, nth, int(number), whom, *arguments], folder, [sys.executable, "-c", SIGNALLING]
    )
    (line,) = [line for line in done.stderr.splitlines() if line.startswith("signalled")]
    for pid in map(int, line.split()[1:]):
        await_end(pid)
    return done


def killed_after(arguments, folder, seconds):
    """kill -9 the driver, wherever it is. Returns whether it was still running."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    driver = psutil.Popen([*CLI, *map(str, arguments)], cwd=folder, **quiet)
    time.sleep(seconds)
    workers = driver.children()
    driver.kill()
    for worker in workers:
        await_end(worker.pid)
    return driver.wait() == -signal.SIGKILL


def await_end(pid):
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, f"worker {pid} outlived its driver"
            time.sleep(0.01)


def digest(path):
    """Of a file's lines, in any order."""
    return hashlib.sha256(b"\n".join(sorted(path.read_bytes().splitlines()))).hexdigest()


def damage(data, seed):
    """The bytes of a data file with one seeded injury."""
    chance, hurt = random.Random(seed), bytearray(data)
    pages = len(data) // 4096
    kind = seed % 6
    if kind < 3:  # a flipped bit: anywhere, in one of LMDB's page headers, or in its meta pages
        at = [
            chance.randrange(len(data)),
            chance.randrange(pages) * 4096 + chance.randrange(32),
            chance.randrange(2) * 4096 + chance.randrange(152),
        ][kind]
        hurt[at] ^= 1 << chance.randrange(8)
    elif kind == 3:
        one, other = (slice(n * 4096, n * 4096 + 4096) for n in chance.sample(range(pages), 2))
        hurt[one], hurt[other] = data[other], data[one]
    elif kind == 4:
        at = chance.randrange(pages) * 4096
        hurt[at : at + 4096] = bytes(4096)
    else:
        del hurt[chance.choice([0, chance.randrange(len(data)), chance.randrange(pages) * 4096]) :]
    return bytes(hurt)
