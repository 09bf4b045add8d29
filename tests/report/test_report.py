import json
import os
import random
import re
import shutil
import subprocess
import urllib.request
from collections import Counter
from html.parser import HTMLParser

import oracle
import pytest

import rulevault

MARKUP = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "</title>&amp;", "\x1b[2J"]


class Page(HTMLParser):
    """The tags that occur, the visible text, and the cells of each row of the rules' table."""

    def __init__(self, rules, folder):
        super().__init__()
        self.path = folder / "report.html"
        rules.report(self.path)
        self.tags, self.links, self.text, self.rules, self._row = Counter(), [], "", [], None
        self.feed(self.path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        self.tags[tag] += 1
        self.links += [named[name] for name in ("src", "href") if name in named]
        if tag == "tr" and "data-class" in named:
            self.rules.append(self._start_row())
        elif tag == "td" and self._row is not None:
            self._row.append([])

    def _start_row(self):
        self._row = []
        return self._row

    def handle_endtag(self, tag):
        self._row = None if tag == "tr" else self._row

    def handle_data(self, data):
        self.text += data + "|"
        if self._row and data.strip():
            self._row[-1].append(data)


def test_the_page_tells_the_truth(small_table, tmp_path):
    path, expected = small_table
    with rulevault.mine(path, min_confidence=0.6, algorithm="families") as rules:
        page = Page(rules, tmp_path)
    assert page.tags["circle"] == len(page.rules) > 10
    for antecedent, [consequent], [count], [matched], *_ in page.rules:
        assert expected[frozenset(antecedent), consequent] == (int(count), int(matched))
    shaded = re.findall(r"<rect[^>]*><title>([\d,]+) rule", page.path.read_text("utf-8"))
    assert sum(int(cell.replace(",", "")) for cell in shaded) == len(expected)
    for consequent, count in Counter(consequent for _, consequent in expected).items():
        assert re.search(rf"{consequent}\|\d+\|[\d.]+%\|{count:,}\|", page.text)
    on_one_row = sum(count == 1 for count, _ in expected.values()) / len(expected)
    assert f"{on_one_row:.1%}|of the rules rest on one row" in page.text
    assert f"leaves out {len(expected) - len(page.rules):,}:" in page.text
    for heading in "The data", "Pruning by level", "I/O cost":
        assert heading in page.text


def test_text_stays_text_and_nothing_is_fetched(tmp_path):
    rows = [[value, value] for value in MARKUP] * 2
    path = oracle.write_table(tmp_path / "<b>.csv", ["<i>", "<u>"], rows)
    with rulevault.mine(path, header=True) as rules:
        page = Page(rules, tmp_path)
    assert (page.tags["script"], page.tags["img"], page.tags["u"]) == (1, 0, 0)
    assert page.links == ["data:,"]
    shown = {value.replace("\x1b", "\\x1b") for value in MARKUP}
    assert {row[0][0] for row in page.rules} == {f"<i>={value}" for value in shown}


def test_countless_rules_make_a_small_page(tmp_path):
    header, rows = oracle.random_table(random.Random(8), 6, [30] * 70)
    path = oracle.write_table(tmp_path / "wide.csv", header, rows)
    with rulevault.mine(path, algorithm="families") as rules:
        page = Page(rules, tmp_path)
        assert rules.count > 2**64
    assert page.path.stat().st_size < 300_000
    assert "Not listed: 11 more columns." in page.text


def test_many_consequents_are_cut_short_and_say_so(tmp_path):
    baskets = [[f"p{n}", f"q{n}"] for n in range(30) for _ in range(2 + n)]
    with rulevault.mine(baskets) as rules:
        page = Page(rules, tmp_path)
    assert {row[1][0] for row in page.rules} == {f"p{n}" for n in range(20, 30)}
    assert "Left out: 50 more consequents, with 50 of the rules." in page.text


@pytest.mark.parametrize("query", [{"top": 3}, {"min_count": 9}, {"min_count": 1000}])
def test_a_view_shows_only_its_own_rules(query, small_table, tmp_path):
    with rulevault.mine(small_table[0], min_confidence=0.6) as rules:
        view = rules.filter(**query)
        page = Page(view, tmp_path)
        allowed = {(rule.antecedent, rule.consequent) for rule in view}
    assert {(tuple(row[0]), row[1][0]) for row in page.rules} <= allowed
    assert bool(page.rules) == bool(allowed)
    assert f"A selection from the {len(small_table[1]):,} rules" in page.text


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


@pytest.fixture
def browser(tmp_path):
    """Sends WebDriver commands to a headless Chromium of its own."""
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are not installed; see .ci/readers")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        ["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as driver:
        try:
            started = next(line for line in driver.stdout if "successfully" in line)
            address = "http://127.0.0.1:{}/session".format(*re.findall(r"port (\d+)", started))

            def send(path, method="POST", **body):
                data = json.dumps(body).encode() if method == "POST" else None
                with opener.open(urllib.request.Request(address + path, data, method=method)) as r:
                    return json.load(r)["value"]

            options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
            address += "/" + send("", capabilities={"alwaysMatch": options})["sessionId"]
            yield send
            send("", "DELETE")
        finally:
            driver.terminate()


def test_sorting_and_searching_in_a_browser(browser, small_table, tmp_path):
    with rulevault.mine(small_table[0], min_confidence=0.6) as rules:
        page = Page(rules, tmp_path)
    browser("/url", url=page.path.as_uri())

    def act(selector, action, **body):
        [element] = browser("/element", using="css selector", value=selector).values()
        browser(f"/element/{element}/{action}", **body)

    def visible(selector, what):
        script = f"return [...document.querySelectorAll('{selector}')]"
        script += f".filter(each => each.getClientRects().length).map(each => {what})"
        return browser("/execute/sync", script=script, args=[])

    def rows():
        return visible("#rules tbody tr", "[...each.cells].map(cell => cell.textContent)")

    counts = sorted(int(row[2][0]) for row in page.rules)
    act("#rules th:nth-child(3)", "click")
    assert [int(row[2]) for row in rows()] == counts[::-1]
    act("#rules th:nth-child(3)", "click")
    assert [int(row[2]) for row in rows()] == counts

    act("#rules input", "value", text="C0=v1")
    matching = [row for row in page.rules if "c0=v1" in row[0]]
    assert 0 < len(rows()) == len(matching) < len(page.rules)
    act(".controls button:nth-child(2)", "click")
    [consequent] = {row[1] for row in rows()}
    assert len(rows()) == len(visible("circle", "1")) == sum(r[1] == [consequent] for r in matching)
    assert browser("/se/log", type="browser") == []
