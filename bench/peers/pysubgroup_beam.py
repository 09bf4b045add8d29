"""pysubgroup's ten subgroups for one class. It needs NumPy 1, so it has an environment of its own.

Searches the rows whose index modulo 3 is not FOLD, and saves which of all rows each one matches.
"""

import sys

import numpy as np
import pandas as pd
import pysubgroup as ps


def main(path: str, target: str, value: str, fold: str) -> None:
    frame = pd.read_csv(path, sep=None, engine="python", dtype={target: str}, na_values=[" "])
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), object))
    seen = frame[frame.index % 3 != int(fold)]
    selectors = ps.create_selectors(seen, nbins=10, intervals_only=False, ignore=[target])
    task = ps.SubgroupDiscoveryTask(
        seen, ps.BinaryTarget(target, value), selectors, ps.StandardQF(0.5), 10, depth=4
    )
    found = ps.BeamSearch().execute(task).to_descriptions()
    np.save(sys.stdout.buffer, [subgroup.covers(frame) for _, subgroup in found])


if __name__ == "__main__":
    main(*sys.argv[1:])
