"""The rules of a .dat file: itemsets from rusket's Rust core, and a polars join for the rules.

rusket's own rule generator is passed over: it lists every split of an itemset, in Python lists.
"""

import sys
from fractions import Fraction

import numpy as np
import polars as pl
from rusket import _rusket


def main(path: str, confidence: Fraction, min_count: int) -> None:
    lines = pl.read_csv(path, has_header=False, infer_schema=False).to_series()
    baskets = lines.str.strip_chars().str.split(" ")
    bought = baskets.explode().cast(pl.Int32).to_numpy()
    starts = np.append(0, baskets.list.len().cum_sum().to_numpy()).astype(np.int32)
    kinds = int(bought.max()) + 1
    counts, offsets, items = _rusket.fpgrowth_from_csr(starts, bought, kinds, min_count, None)

    # An itemset's key is the sum of its items' random codes, so a subset's is a subtraction away.
    codes = np.random.default_rng(0).integers(1 << 64, size=kinds, dtype=np.uint64)
    firsts, lengths = offsets[:-1].astype(np.int64), np.diff(offsets)
    labels = pl.Series(np.arange(kinds)).cast(pl.String)
    shorter = None
    with open("rules.csv", "wb") as file:
        file.write(b"antecedent,consequent,count,antecedent_count\n")
        for length in range(1, int(lengths.max(initial=0)) + 1):
            chosen = np.flatnonzero(lengths == length)
            members = items[firsts[chosen] + np.arange(length)[:, None]]
            keys, count = codes[members].sum(axis=0), counts[chosen]
            if shorter is not None:
                splits = {
                    "key": (keys - codes[members]).ravel(),
                    "consequent": members.ravel(),
                    "count": np.tile(count, length),
                }
                (
                    pl.LazyFrame(splits)
                    .join(shorter, on="key")
                    .filter(
                        pl.col("count") * confidence.denominator
                        >= pl.col("antecedent_count") * confidence.numerator
                    )
                    .select("antecedent", "consequent", "count", "antecedent_count")
                    .sink_csv(file, include_header=False, quote_style="never", maintain_order=False)
                )
            words = pl.LazyFrame({str(at): labels.gather(row) for at, row in enumerate(members)})
            shorter = words.select(
                antecedent=pl.concat_str(pl.all(), separator=" & "),
                key=pl.Series(keys),
                antecedent_count=pl.Series(count),
            )


if __name__ == "__main__":
    main(sys.argv[1], Fraction(sys.argv[2]), int(sys.argv[3]))
