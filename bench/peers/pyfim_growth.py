"""Class rules of a plain CSV table, or all the rules of a .dat file, by pyfim's FP-growth."""

import gc
import sys
from collections import Counter
from fractions import Fraction

import fim


def main(path: str, confidence: Fraction, min_count: int) -> None:
    gc.disable()  # it would walk millions of live tuples again and again
    with open(path) as file:
        if path.endswith(".dat"):
            baskets, appear = [line.split() for line in file], {None: "both"}
        else:
            prefixes = [name + "=" for name in next(file).rstrip().split(",")]
            baskets = {
                tuple(map(str.__add__, prefixes, line.rstrip().split(","))): weight
                for line, weight in Counter(file).items()
            }
            appear = {None: "a"} | {basket[-1]: "c" for basket in baskets}
    # Mode "o" counts the support of the whole rule, not of its antecedent.
    rules = fim.fpgrowth(
        baskets,
        target="r",
        supp=-min_count,
        conf=float(confidence * 100),
        zmin=2,
        report="ab",
        mode="o",
        appear=appear,
    )
    with open("rules.csv", "w") as file:
        file.write("antecedent,consequent,count,antecedent_count\n")
        file.writelines(f"{' & '.join(body)},{head},{a},{b}\n" for head, body, a, b in rules)


if __name__ == "__main__":
    main(sys.argv[1], Fraction(sys.argv[2]), int(sys.argv[3]))
