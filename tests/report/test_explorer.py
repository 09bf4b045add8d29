"""The page in a browser, against the `rules` verb on the same store."""

import csv
import random
import shlex
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import oracle
import pytest

import rulevault
from rulevault.cli import main
from rulevault.report import facts

ENTER, DOWN, RIGHT = "\ue007", "\ue015", "\ue014"
SORTS = ["wilson", "lift", "confidence", "count", "antecedent_count", "length"]
PRODUCTS = ["ice cream", "cream", "sour cream", "ice", "tea", "jam", "salt & pepper", "it's", "7up"]
MARKUP = ["</script><script>alert(1)", '"><img src=x onerror=alert(1)>', "<!--&amp;", "\x1b[2J"]


class Result(NamedTuple):
    rules: rulevault.Rules
    store: Path
    page: Path


def made(folder, search, source, **options):
    with search(source, store=folder / "store", **options) as rules:
        rules.report(folder / "report.html")
        yield Result(rules, folder / "store", folder / "report.html")


def people(folder):
    rng, rows = random.Random(0), []
    for _ in range(900):
        sex, age = rng.choice(["male", "female"]), rng.randrange(80)
        rest = [f"v{rng.randrange(size)}" for size in (2, 3, 4, 5)]
        lived = rng.random() < (0.85 if sex == "female" and age < 50 else 0.15)
        rows.append([sex, age, *rest, "yes" if lived else "no"])
    return oracle.write_table(folder / "people.csv", ["Sex", "Age", *"abcd", "lived"], rows)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    yield from made(
        folder, rulevault.mine, people(folder), min_confidence=0.6, algorithm="families"
    )


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    yield from made(folder, rulevault.discover, people(folder))


@pytest.fixture(scope="module")
def baskets(tmp_path_factory):
    rng = random.Random(1)
    lists = [rng.sample(PRODUCTS, rng.randint(1, 5)) for _ in range(400)] + [["tea", "jam"]] * 150
    yield from made(tmp_path_factory.mktemp("baskets"), rulevault.mine, lists, min_confidence=0.2)


@pytest.fixture
def verb(tmp_path):
    """Runs a command as the page prints it, and gives the two counts of each rule."""

    def run(command, store):
        arguments = [str(store) if word == "STORE" else word for word in shlex.split(command)[1:]]
        assert main([*arguments, "-o", str(tmp_path / "out.csv")]) == 0
        with (tmp_path / "out.csv").open() as file:
            return [
                (int(row["count"]), int(row["antecedent_count"])) for row in csv.DictReader(file)
            ]

    return run


def items_of(rule):
    return [*rule.antecedent, rule.consequent]


def assert_lists(browser, expected, significant):
    assert browser.count() == len(expected)
    for (items, figures, is_chance), rule in zip(browser.rows(), expected[:20], strict=True):
        assert items == items_of(rule)
        assert figures[:2] == [f"{rule.count:,}", f"{rule.antecedent_count:,}"]
        shown = [float(figure.strip("%")) for figure in figures[2:]]
        assert shown[:2] == pytest.approx([100 * rule.confidence, 100 * rule.wilson], abs=0.051)
        assert shown[2] == pytest.approx(rule.lift, abs=0.0051)
        assert is_chance == (rule not in significant)


@pytest.mark.parametrize("kind", ["table", "baskets", "findings"])
def test_seeded_searches_and_sorts(kind, browser, verb, request):
    rules, store, page = request.getfixturevalue(kind)
    rng, every, significant = random.Random(2), list(rules), set(rules.filter(significant=True))
    for _ in range(12):
        rule, other = rng.choice(every), rng.choice(every)
        has = rng.sample(rule.antecedent, min(rule.length, rng.randint(0, 2)))
        has += ["Sex"] * (kind == "table" and rng.random() < 0.3)
        lacks = [*other.antecedent[: rng.randrange(2)]]
        then, sort, hides = (
            [rule.consequent][: rng.randrange(2)],
            rng.choice(SORTS),
            rng.random() < 0.3,
        )
        view = {"has": has, "lacks": lacks, "then": then, "sort": sort, "chance": ["hide"] * hides}
        browser.open(page, "#" + urlencode(view, doseq=True).replace("sort=", "page=1&sort="))
        expected = [
            *rules.filter(has=has, lacks=lacks, consequent=then, sort=sort, significant=hides)
        ]
        assert_lists(browser, expected, significant)
        assert verb(browser.text("pre"), store) == [(r.count, r.antecedent_count) for r in expected]
        if text := browser.each("#search", "each.value")[0]:  # which must read back as the same
            browser.paste(text)
            assert browser.count() == len(expected), text


def test_significant_rules_come_first_and_the_others_can_be_hidden(browser, table):
    significant = [*table.rules.filter(significant=True, sort="wilson")]
    rest = [rule for rule in table.rules.filter(sort="wilson") if rule not in significant]
    browser.open(table.page)
    assert_lists(browser, significant + rest, significant)
    assert f"{len(rest):,} could be chance" in browser.text("#count")
    browser.act("#chance")
    assert_lists(browser, significant, significant)


def test_a_search_is_by_whole_items_on_either_side(browser, baskets, table, verb):
    browser.open(baskets.page, "#sort=lift")
    ordered = [*baskets.rules.filter(sort="lift")]
    for typed in ["ice cream"], ["Cream"], ["salt & pepper", "it's"]:
        browser.paste(" & ".join(typed))
        expected = [r for r in ordered if {name.lower() for name in typed} <= {*items_of(r)}]
        assert_lists(browser, expected, set(baskets.rules.filter(significant=True)))
        lines = browser.text("pre").splitlines()
        assert sum(len(verb(line, baskets.store)) for line in lines) == len(expected)
    browser.open(table.page)
    browser.paste("male")
    assert browser.count() == len(table.rules.filter(has="Sex=male"))
    for typed, message in ("mal", "No item is called “mal”"), ("v1", "could be several items"):
        browser.paste(typed)
        assert message in browser.text("#count") and not browser.rows()


def test_completion_by_keyboard(browser, baskets):
    browser.open(baskets.page)
    browser.press("#search", "tea & cre")
    assert sorted(browser.each("#choices li")) == ["cream", "ice cream", "sour cream"]
    browser.press("#search", "\ue003" * 3 + "sour c" + DOWN + ENTER)
    assert browser.each("#search", "each.value") == ["tea & sour cream"]
    assert browser.count() == sum({"tea", "sour cream"} <= {*items_of(r)} for r in baskets.rules)


@pytest.mark.parametrize("kind", ["table", "baskets", "findings"])
def test_a_pasted_rule_is_found(kind, browser, request):
    rules, _, page = request.getfixturevalue(kind)
    browser.open(page)
    best, other = rules.top(1)[0], rules.top(1, "length")[0]
    last = [*rules.filter(sort="wilson")][-1]
    pastes = [(rule.text, rule) for rule in (best, other, last)] + [(str(other), other)]
    pastes += [(f"  {best.text}    ? 13/13  100.0%  24.29", best)]
    pastes += [(browser.each("#rules tbody tr", "each.innerText")[0], None)]
    first = browser.rows()[0][0]
    for text, rule in pastes:
        browser.paste(text)
        assert browser.each("tr[aria-current=true] code") == (items_of(rule) if rule else first), (
            text
        )
    browser.paste(browser.each("#answer .rule > a")[0])
    assert any(items == items_of(best) for items, _, _ in browser.rows())


def test_the_view_survives_back_forward_and_reload(browser, baskets):
    def state():
        return browser.each("#search, #sort", "each.value"), browser.count(), browser.rows()

    browser.open(baskets.page)
    whole = state()
    browser.press("#search", "tea" + ENTER)
    browser.act("#sides a:nth-child(2)")
    browser.act("th button[value=lift]")
    assert "#has=tea&sort=lift" in browser.send("/url", "GET")
    narrowed = state()
    assert narrowed[1] == len(baskets.rules.filter(has="tea"))
    for step in "/refresh", "/back", "/forward":
        browser.send(step)
    assert state() == narrowed
    browser.send("/url", url="about:blank")
    browser.send("/back")
    assert state() == narrowed
    for _ in range(3):
        browser.send("/back")
    assert state() == whole


def test_sorting_and_paging_start_at_the_top(browser, table):
    browser.open(table.page, "#sort=count", width=390)
    browser.act("#pages button:last-child")
    assert browser.rows()[0][0] == items_of(table.rules.top(21, "count")[-1])
    assert browser.in_view("#rules tbody tr")[0]
    browser.act("#sort option[value=lift]")
    assert browser.rows()[0][0] == items_of(table.rules.top(1, "lift")[0])
    assert browser.in_view("#rules tbody tr")[0]


@pytest.mark.parametrize("width", [390, 1280])
def test_the_plot_and_the_list_choose_each_other(browser, table, width):
    browser.open(table.page, "#sort=lift", width)
    assert browser.run("return document.documentElement.scrollWidth") <= width
    sizes = browser.each("#plot g", "parseInt(each.ariaLabel.replace(',', ''))")
    assert sum(sizes) == len(table.rules)
    centres = browser.each("#plot .ring", "[each.cx.baseVal.value, each.cy.baseVal.value].join()")
    assert len(set(centres)) == len(sizes)

    browser.act("#rules tbody tr:last-child")
    assert all(browser.in_view("tr[aria-current=true] td"))
    assert browser.in_view("#plot [aria-pressed=true]") == [True]
    chosen = browser.rows()[-1]
    [size] = browser.each("#plot [aria-pressed=true]", "parseInt(each.ariaLabel.replace(',', ''))")
    browser.act("#plot [aria-pressed=true]")
    assert browser.count() == size and chosen in browser.rows()

    browser.open(table.page, "#sort=lift", width)
    browser.press("#plot [tabindex='0']", RIGHT + ENTER)
    assert browser.count() == sizes[1]
    browser.press("#rules tbody tr", ENTER)
    assert browser.each("tr[aria-current=true] code") == browser.rows()[0][0]


def test_the_answer_and_the_graph_lead_to_their_rules(browser, baskets):
    browser.open(baskets.page)
    rule = baskets.rules.top(1)[0]
    browser.act("#answer .rule a")
    assert browser.each("tr[aria-current=true] code") == items_of(rule)
    assert browser.in_view("tr[aria-current=true]") == [True]
    title = browser.each("#graph a:has(circle) title")[0]
    browser.act("#graph circle")
    *antecedent, consequent = browser.each("tr[aria-current=true] code")
    assert title.startswith(f"{' & '.join(antecedent)} -> {consequent}  (")
    browser.act("#graph text")
    assert browser.count() == len(baskets.rules.filter(has=browser.each("#graph text")[0]))


def test_paper_gets_a_long_list_that_says_where_it_ends(browser, table):
    browser.open(table.page)
    browser.run(
        """addEventListener('beforeprint', () => { window.printed = [
        document.querySelectorAll('#rules tbody tr').length,
        document.querySelector('#pages span').textContent] })"""
    )
    assert browser.send("/print")
    assert browser.run("return printed") == [200, f"1 to 200 of {len(table.rules):,}"]
    assert len(browser.rows()) == 20


def test_a_part_says_so_and_gives_the_exact_command(browser, table, verb, tmp_path, monkeypatch):
    monkeypatch.setattr(facts, "MOST_RULES", 100)
    monkeypatch.setattr(facts, "PART_RULES", 50)
    view = table.rules.filter(min_lift=1.1, lacks="d", min_confidence="2/3")
    view.report(page := tmp_path / "part.html")
    browser.open(page, "#sort=length")
    assert [row[0] for row in browser.rows()] == [*map(items_of, view.top(20, "length"))]
    assert "only on the shortest 50" in browser.text("#rules .caution")
    browser.paste("female")
    assert f"on this page, a part of all {len(view):,}" in browser.text("#count")
    assert (
        browser.count()
        < len(verb(browser.text("pre"), table.store))
        == len(view.filter(has="Sex=female"))
    )


def test_text_stays_text_and_whole(browser, tmp_path):
    values = [*MARKUP, *("x" * 150 + end for end in "ab")]
    rows = [[value, value] for value in values] * 20
    path = oracle.write_table(tmp_path / "<b>.csv", ["<i>", "<u>"], rows)
    with rulevault.mine(path, header=True) as rules:
        rules.report(page := tmp_path / "report.html")
    browser.open(page, width=390)
    shown = {value.replace("\x1b", "\\x1b") for value in values}
    assert {row[0][0] for row in browser.rows()} == {f"<i>={value}" for value in shown}
    assert set(browser.each("#answer .rule a b")) == shown
    assert browser.each("script, img", "each.tagName") == ["SCRIPT"] * 2
    assert browser.run("return document.documentElement.scrollWidth") <= 390
    assert all(
        link.startswith(("#", "data:,"))
        for link in browser.each("[href]", "each.getAttribute('href')")
    )
    for place in range(1, len(values) + 1):
        browser.act(f"#answer section:nth-child({place}) .rule a")
        assert browser.count() == 1
