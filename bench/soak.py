"""Kills runs and damages stores with fresh seeds, until the time is up or an answer is wrong."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import faults
import oracle

import rulevault


def one_round(seed: int, folder: Path, tally: Counter) -> None:
    chance = random.Random(seed)
    cardinalities = [chance.randint(2, 8) for _ in range(7)]
    header, rows = oracle.random_table(chance, 3000, cardinalities, 3, chance.choice([0, 0.05]))
    path = oracle.write_table(folder / "t.csv", header, rows)
    command = ["mine", path, "-o", "out.csv", "--workers", chance.randint(1, 3)]
    command += ["--algorithm", chance.choice(["confidence", "apriori", "families"])]
    command += ["--memory", chance.choice(["100KB", "300KB", "4MB"])]

    started = time.monotonic()
    assert faults.run(command, folder).returncode == 0
    whole, right = time.monotonic() - started, faults.digest(folder / "out.csv")
    command += ["--store", "s"]
    for _ in range(4):
        tally["kills"] += faults.killed_after(command, folder, chance.uniform(0.1, 0.9) * whole)
        assert faults.digest(folder / "out.csv") == right
    assert faults.run(command, folder).returncode == 0
    with rulevault.open(folder / "s") as result:
        assert oracle.as_dict(result) == oracle.class_rules(header, rows, 0.8)

    data = (folder / "s/data.mdb").read_bytes()
    for injury in range(6):
        (folder / "s/data.mdb").write_bytes(faults.damage(data, 6 * seed + injury))
        done = faults.run(["rules", "s", "-o", "out.csv"], folder)
        assert faults.digest(folder / "out.csv") == right
        assert done.returncode == 0 or (done.returncode == 1 and "is damaged" in done.stderr)
        tally["injuries reported" if done.returncode else "injuries harmless"] += 1
    shutil.rmtree(folder / "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    options = parser.parse_args()
    deadline, tally = time.monotonic() + 60 * options.minutes, Counter()
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            seed = options.seed + tally["rounds"]
            print(f"seed {seed}", end="\r", flush=True)
            one_round(seed, Path(folder), tally)
            tally["rounds"] += 1
    print(", ".join(f"{count} {what}" for what, count in tally.items()) + "; no wrong answer")


if __name__ == "__main__":
    main()
