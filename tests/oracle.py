"""Brute-force rules, straight from the definitions. Shares no code with the product."""

import csv
from collections import Counter
from fractions import Fraction
from itertools import combinations


def baskets_of(header, rows):
    """Each row of a table as its set of `column=value` items."""
    return [
        {f"{name}={cell}" for name, cell in zip(header, row, strict=True) if cell not in ("", "?")}
        for row in rows
    ]


def itemsets(baskets, max_size=None):
    """How many baskets hold each set of items, the empty set included."""
    counts = Counter()
    for basket, copies in Counter(map(frozenset, baskets)).items():
        for size in range(min(len(basket), max_size or len(basket)) + 1):
            for items in combinations(basket, size):
                counts[frozenset(items)] += copies
    return counts


def rules(
    baskets,
    min_confidence,
    *,
    consequents=None,
    min_count=1,
    max_length=None,
    general=False,
    min_improvement=None,
):
    """{(antecedent, consequent): (count, antecedent_count)}"""
    threshold = Fraction(str(min_confidence))
    counts = itemsets(baskets, max_length and max_length + 1)

    def confidence(antecedent, consequent):
        return Fraction(counts[antecedent | {consequent}], counts[antecedent])

    def shorter(antecedent, consequent, smallest):
        return [
            confidence(frozenset(subset), consequent)
            for size in range(smallest, len(antecedent))
            for subset in combinations(antecedent, size)
        ]

    found = {}
    for items, count in counts.items():
        for consequent in items:
            antecedent = items - {consequent}
            if not antecedent or count < min_count:
                continue
            if consequents is not None and consequent not in consequents:
                continue
            own = confidence(antecedent, consequent)
            if own < threshold:
                continue
            if general and any(other >= threshold for other in shorter(antecedent, consequent, 1)):
                continue
            if min_improvement is not None:
                gain = own - max(shorter(antecedent, consequent, 0))
                if gain <= 0 or gain < Fraction(str(min_improvement)):
                    continue
            found[antecedent, consequent] = (count, counts[antecedent])
    return found


def class_rules(header, rows, min_confidence, **options):
    """The rules that predict the last column."""
    rows = [row for row in rows if row[-1] not in ("", "?")]
    options.setdefault("consequents", {f"{header[-1]}={row[-1]}" for row in rows})
    return rules(baskets_of(header, rows), min_confidence, **options)


def as_dict(result):
    """The product's result in the oracle's form. Fails if it has a rule twice."""
    rows = result.to_arrow().to_pylist()
    found = {
        (frozenset(row["antecedent"]), row["consequent"]): (row["count"], row["antecedent_count"])
        for row in rows
    }
    assert len(found) == len(rows)
    return found


def write_table(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def random_table(random, rows, cardinalities, classes=2, missing=0.0, skew=0.0):
    """A header and rows of text, whose class follows the first two columns with some noise."""
    header = [f"c{column}" for column in range(len(cardinalities))] + ["y"]
    table = []
    for _ in range(rows):
        codes = [0 if random.random() < skew else random.randrange(n) for n in cardinalities]
        label = random.randrange(classes) if random.random() < 0.3 else sum(codes[:2]) % classes
        cells = ["?" if random.random() < missing else f"v{code}" for code in codes]
        table.append([*cells, f"k{label}"])
    return header, table


def itemsets_of_kind(baskets, kind, min_count=1, max_length=None):
    """{items: count} of the frequent, closed or maximal itemsets that are short enough."""
    frequent = {items: n for items, n in itemsets(baskets).items() if items and n >= min_count}
    outdone = {
        items - {item}
        for items, count in frequent.items()
        for item in items
        if kind == "maximal" or (kind == "closed" and frequent.get(items - {item}) == count)
    }
    return {
        items: count
        for items, count in frequent.items()
        if items not in outdone and len(items) <= (max_length or len(items))
    }
