"""The closed or the maximal itemsets of a .dat file, by pyfim's FP-growth."""

import gc
import sys

import fim


def main(path: str, kind: str, min_count: int) -> None:
    gc.disable()  # it would walk millions of live tuples again and again
    with open(path) as file:
        baskets = [line.split() for line in file]
    found = fim.fpgrowth(baskets, target=kind[0], supp=-min_count, zmin=1, report="a")
    with open("itemsets.csv", "w") as file:
        file.write("itemset,count\n")
        file.writelines(f"{' & '.join(items)},{count}\n" for items, count in found)
    print(len(found))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
