"""What the page says before any script runs."""

import random
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import parse_qs

import oracle
import pytest

import rulevault

EXAMPLE = Path(__file__).parents[2] / "examples/deployments.csv"


class Page(HTMLParser):
    """The visible text, the part of it above the explorer, and the answer's rules."""

    def __init__(self, rules, folder):
        super().__init__()
        self.path, self.text, self.rules = folder / "report.html", "", []
        rules.report(self.path)
        self.feed(self.path.read_text("utf-8"))
        self.answer = self.text.split("Explore the rules")[0]

    def handle_starttag(self, tag, attributes):
        if tag == "a" and self._in_rule:
            self.rules.append(parse_qs(dict(attributes)["href"][1:]))
        self._in_rule = ("class", "rule") in attributes

    def handle_data(self, data):
        self.text += data * (self.lasttag not in ("script", "style"))


@pytest.mark.parametrize("search", [rulevault.mine, rulevault.discover])
def test_the_example_opens_with_its_fault(search, tmp_path):
    with search(EXAMPLE) as rules:
        page = Page(rules, tmp_path)
    assert page.rules[0] == {
        "has": ["cpu=arm", "database=sqlite", "cache=disk"],
        "then": ["outcome=failed"],
    }
    assert "cpu is arm and database is sqlite and cache is disk 100.0%13 of 13 rows" in page.answer
    assert "a base rate of 4.1%" in page.answer
    assert not any(rule["then"] == ["outcome=ok"] for rule in page.rules)
    assert (
        page.text.index("Explore the rules")
        < page.text.index("The data")
        < page.text.index("I/O cost")
    )


@pytest.mark.parametrize("query", [{}, {"top": 40, "sort": "lift"}, {"cover": True}])
def test_the_answer_is_distinct_and_significant_and_says_what_it_covers(query, tmp_path):
    rng, rows = random.Random(3), []
    for _ in range(1500):
        odor, ring, cap = (f"v{rng.randrange(size)}" for size in (8, 5, 3))
        is_bad = odor in ("v0", "v1") or (ring, cap) == ("v0", "v0") or rng.random() < 0.03
        rows.append([odor, odor, ring, cap, "p" if is_bad else "e"])
    header = ["odor", "twin", "ring", "cap", "class"]
    baskets = [set(basket) for basket in oracle.baskets_of(header, rows)]
    with rulevault.mine(oracle.write_table(tmp_path / "t.csv", header, rows)) as rules:
        page = Page(rules.filter(**query), tmp_path)
        significant = oracle.as_dict(rules.filter(significant=True))
    assert all((frozenset(rule["has"]), *rule["then"]) in significant for rule in page.rules)
    antecedents = [set(rule["has"]) for rule in page.rules if rule["then"] == ["class=p"]]
    matches = [frozenset(n for n, b in enumerate(baskets) if each <= b) for each in antecedents]
    assert len(set(matches)) == len(matches) >= 3
    matched = frozenset().union(*matches)
    right, size = (sum(rows[n][-1] == "p" for n in some) for some in (matched, range(len(rows))))
    assert (
        f"cover {right} of the {size} ({right / size:.1%}), in {len(matched)} rows" in page.answer
    )
    assert f"leaves {size - right} uncovered" in page.answer
    if not query:
        assert len(matches) == 3
        assert "The surest single conditionstwin is v" in page.answer


def test_a_filter_is_named_and_blamed(tmp_path):
    with rulevault.mine(EXAMPLE) as rules:
        view = rules.filter(consequent="failed", has="cpu", min_count=5, significant=0.01)
        page = Page(view, tmp_path)
        named = "consequent outcome=failed, has cpu, min count 5, significant 0.01"
        assert f"Filtered to {named}: {len(view)} rules of the {len(rules):,} rules" in page.answer
        assert "The filter of this report leaves no rule for it" in page.answer
        assert Page(rules.filter(min_count=9999), tmp_path).answer.count("leaves no rule") == 2


def test_numbers_are_put_in_words_and_terms_are_explained(tmp_path):
    rows = [[n + 0.5, "mid" if 100 <= n < 200 else "end"] for n in range(300)]
    with rulevault.mine(oracle.write_table(tmp_path / "t.csv", ["x", "y"], rows)) as rules:
        page = Page(rules, tmp_path)
    for words in "x is under 100", "x is from 100 to under 200", "x is 200 or more":
        assert words in page.answer
    assert "MDLP cuts a column" in page.text and "is the Wilson lower bound" in page.text


def test_countless_rules_make_a_small_page(tmp_path):
    header, rows = oracle.random_table(random.Random(8), 6, [30] * 70)
    path = oracle.write_table(tmp_path / "wide.csv", header, rows)
    with rulevault.mine(path, algorithm="families") as rules:
        page = Page(rules, tmp_path)
        assert rules.count > 2**64
    assert page.path.stat().st_size < 1_000_000
    assert "Not listed: 11 more columns." in page.text


def test_many_classes_are_cut_short_and_say_so(tmp_path):
    rows = [[f"x{n}", f"y{n}"] for n in range(30) for _ in range(10 + n)]
    with rulevault.mine(oracle.write_table(tmp_path / "t.csv", ["x", "y"], rows)) as rules:
        page = Page(rules, tmp_path)
    assert [rule["then"] for rule in page.rules] == [[f"y=y{n}"] for n in range(12)]
    assert "Not shown here: 18 more of the classes." in page.answer


def test_results_with_nothing_to_show(tmp_path):
    path = oracle.write_table(
        tmp_path / "even.csv", ["a", "y"], [[a, y] for a in "pq" for y in "uv"] * 9
    )
    for search, source in (
        (rulevault.mine, path),
        (rulevault.discover, path),
        (rulevault.mine, [["a"], ["b"]]),
    ):
        with search(source) as rules:
            page = Page(rules, tmp_path)
        assert not page.rules and ("passes the limits" in page.text or "stands out" in page.text)


def test_the_verb(cli, small_table, tmp_path):
    path, _ = small_table
    rulevault.mine(path, store=tmp_path / "store").close()
    assert cli("report", "store").returncode == 0
    assert (tmp_path / "report.html").read_text("utf-8").startswith("<!DOCTYPE html>")
    data = path.read_bytes()
    refused = cli("report", "store", "-o", path)
    assert (refused.returncode, path.read_bytes()) == (2, data)
    assert "was mined" in refused.stderr
    assert "in .html" in cli("report", "store", "-o", "page.csv").stderr
