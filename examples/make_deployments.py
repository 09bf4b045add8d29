"""Writes deployments.csv: 6,000 made-up software deployments, and whether each one failed.

About 4% fail for no reason that the table shows. One configuration always fails, but it is only
0.2% of the rows, so a miner with a usual support threshold of 1% cannot see it.
"""

import csv
import random
from pathlib import Path

COLUMNS = {
    "service": {"web": 5, "search": 3, "billing": 2, "mail": 2},
    "region": {"us": 5, "eu": 4, "asia": 2},
    "cpu": {"x86": 17, "arm": 3},
    "database": {"postgres": 6, "mysql": 3, "sqlite": 1},
    "cache": {"redis": 6, "none": 3, "disk": 1},
    "rollout": {"canary": 2, "all-at-once": 1},
}
BROKEN = {"cpu": "arm", "database": "sqlite", "cache": "disk"}


def deployment(chance: random.Random) -> dict[str, str]:
    row = {name: chance.choices([*odds], [*odds.values()])[0] for name, odds in COLUMNS.items()}
    failed = BROKEN.items() <= row.items() or chance.random() < 0.04
    return {**row, "outcome": "failed" if failed else "ok"}


if __name__ == "__main__":
    chance = random.Random(7)
    with Path(__file__).with_name("deployments.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, [*COLUMNS, "outcome"], lineterminator="\n")
        table.writeheader()
        table.writerows(deployment(chance) for _ in range(6000))
