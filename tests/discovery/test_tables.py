"""`discover` on tables whose causes are known, or that have none."""

import tracemalloc

import numpy as np
import pandas as pd
import planted
import pytest

import rulevault


def table(seed=0, rows=4000, extra=3):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(50, 10, rows).round(2),
            "n": rng.integers(0, 100, rows),
            "color": rng.choice(list("abcdefgh"), rows),
            "size": rng.choice(["S", "M", "L"], rows, p=[0.1, 0.8, 0.1]),
            "gap": np.where(rng.random(rows) < 0.15, np.nan, rng.random(rows).round(3)),
            "sold": np.datetime64("2023-01-01", "s") + rng.integers(0, 730 * 86400, rows),
            "big": 2**60 + rng.permutation(rows) // 2,
        }
    )
    return frame.join(planted.features(rng, rows, ["normal", "text"] * extra)), rng


def with_outcome(frame, rng, cause, rate=1.0, background=0.05):
    chances = np.where(cause, rate, background)
    return frame.assign(y=np.where(rng.random(len(frame)) < chances, "bad", "ok"))


@pytest.mark.parametrize(
    "cause",
    [
        ["x>=70"],
        ["n=[40, 50)", "color in {b, e, g}"],
        ["size!=M", "gap is missing"],
        ["weekday(sold) in {Sat, Sun}", "hour(sold)>=20"],
        ["color=c", "month(sold)=12"],
        ["sold>=2024-11-01", "x<45"],
        [f"big<{2**60 + 100}"],
    ],
    ids=" & ".join,
)
def test_each_kind_of_condition_is_found_and_counted_as_printed(cause, rows_of):
    frame, rng = table()
    frame = with_outcome(frame, rng, rows_of(frame, cause))
    [finding] = rulevault.discover(frame)
    found = rows_of(frame, finding.antecedent)
    assert planted.overlap(found, rows_of(frame, cause)) > 0.95
    assert finding.length == len(cause) and finding.consequent == "y=bad"
    assert (finding.count, finding.antecedent_count) == (
        (found & frame.y.eq("bad")).sum(),
        found.sum(),
    )
    assert finding.extra["new_count"] == finding.count and finding.extra["p_value"] < 1e-6


def test_planted_causes_are_recovered_over_a_high_background(rows_of):
    frame, causes = planted.planted(1, 0.2, rows=15_000, columns=30)
    found = [rows_of(frame, rule.antecedent) for rule in rulevault.discover(frame)]
    assert len(found) == len(causes)
    assert all(max(planted.overlap(rows, each) for each in found) >= 0.8 for _, rows in causes)


def test_a_rule_that_no_condition_or_pair_hints_at_is_found():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["p", "q"], (3000, 25)), columns=[f"c{n}" for n in range(25)])
    odd = (frame[["c3", "c11", "c19"]] == "p").sum(axis=1) % 2 == 1
    findings = rulevault.discover(with_outcome(frame, rng, odd, 0.5, 0.1))
    columns = [[item.split("=")[0] for item in rule.antecedent] for rule in findings]
    assert columns == [["c3", "c11", "c19"]] * 4


def test_noise_gives_a_finding_no_more_often_than_the_level_allows():
    """At so high a level, a correction that is only a little too weak would show."""
    runs = [
        len(rulevault.discover(planted.noise(seed), alpha=0.5, workers=1)) for seed in range(15)
    ]
    assert np.count_nonzero(runs) <= 7


def test_a_finding_that_sharpens_another_is_shown_under_it(cli, tmp_path):
    frame, rng = table()
    broad = frame.n >= 70
    frame = with_outcome(frame, rng, broad, np.where(frame["size"] == "S", 1, 0.45), 0.02)
    frame.to_csv(tmp_path / "t.csv", index=False)
    lines = [
        line.split("  ")[1]
        for line in cli("discover", "t.csv").stdout.splitlines()
        if "n>=" in line
    ]
    assert lines == ["n>=70", "- n>=70 & size=S"]


def test_each_class_is_taken_in_turn_from_the_rarest():
    frame, _ = table()
    frame["y"] = np.select([frame.n < 10, frame.x > 55, frame.color < "d"], ["a", "b", "c"], "d")

    def classes(**options):
        return list(dict.fromkeys(r.consequent[2:] for r in rulevault.discover(frame, **options)))

    rarest_first = list(frame.y.value_counts().index[::-1])
    assert classes() == rarest_first and classes(top=2) == rarest_first[:2]
    assert classes(consequent="b") == ["b"]


def test_an_amount_gives_its_high_and_low_groups(rows_of):
    frame, rng = table()
    frame["minutes"] = (
        rng.integers(30, 60, len(frame)) + 40 * (frame.n >= 85) - 28 * frame.color.eq("a")
    )
    findings = rulevault.discover(frame).to_pandas()
    assert list(findings.columns[-4:]) == ["p_value", "new_count", "mean", "median"]
    for sign, cause in (">=", "n>=85"), ("<", "color=a"):
        first = next(
            r for r in rulevault.discover(frame) if r.consequent.startswith("minutes" + sign)
        )
        minutes = frame.minutes[rows_of(frame, first.antecedent)]
        assert cause in first.antecedent
        assert (first.extra["mean"], first.extra["median"]) == pytest.approx(
            (minutes.mean(), minutes.median())
        )
    named = rulevault.discover(frame, consequent="minutes>=80").top(1)[0]
    assert named.consequent_count == (frame.minutes >= 80).sum()


def test_weights_count_as_repeated_rows():
    frame, rng = table(rows=600, extra=0)
    frame = with_outcome(frame, rng, frame.n >= 80).drop(columns=["big", "sold"])
    weights = rng.integers(1, 3, len(frame))
    weighted = rulevault.discover(frame.assign(w=weights), target="y", weight="w")
    assert list(weighted) == list(rulevault.discover(frame.loc[frame.index.repeat(weights)])) != []


def test_workers_do_not_change_the_findings():
    frame = planted.planted(2, 0.05, rows=8000, columns=40).frame
    alone, shared = (rulevault.discover(frame, workers=count) for count in (1, 3))
    assert list(alone) == list(shared) != [] and shared.stats["workers"] == 3


def test_a_small_budget_proposes_on_a_sample_and_says_so(cli, tmp_path, rows_of):
    frame, rng = table(rows=20_000)
    frame = with_outcome(frame, rng, (frame.n >= 90) & (frame.color == "b"), background=0.01)
    frame.to_parquet(tmp_path / "t.parquet")
    out = cli("discover", "t.parquet", "--memory", "400KB", "-o", "f.csv").stdout
    assert "on a sample of" in out
    [row] = pd.read_csv(tmp_path / "f.csv").itertuples()
    assert row.antecedent == "n>=90 & color=b"
    assert row.antecedent_count == rows_of(frame, ["n>=90", "color=b"]).sum()


def test_a_column_that_gives_the_target_away_is_pointed_out(cli, tmp_path):
    frame, rng = table()
    frame = with_outcome(frame, rng, frame.n >= 80, 0.6)
    frame.to_csv(tmp_path / "fair.csv", index=False)
    frame.insert(0, "refund paid", frame.y.eq("bad") * rng.integers(1, 500, len(frame)))
    frame.insert(0, "Order", np.arange(len(frame)) + 1)
    frame.to_csv(tmp_path / "leak.csv", index=False)
    out = cli("discover", "leak.csv").stdout
    assert "--ignore 'refund paid'" in out and "Left out Order" in out
    assert "target away" not in cli("discover", "fair.csv").stdout


def test_nothing_to_find_is_said(cli, tmp_path):
    frame, rng = table(rows=500)
    with_outcome(frame, rng, False, background=0.3).to_csv(tmp_path / "t.csv", index=False)
    done = cli("discover", "t.csv", "-o", "f.csv", "--store", "s")
    assert done.returncode == 0 and "No findings" in done.stdout
    assert pd.read_csv(tmp_path / "f.csv").empty and "No findings" in cli("info", "s").stdout


def test_a_target_with_one_value_is_refused():
    with pytest.raises(rulevault.UsageError, match="only one value"):
        rulevault.discover(table(rows=100)[0].assign(y="ok"))


def test_what_it_allocates_follows_its_budget(monkeypatch):
    monkeypatch.setattr("rulevault.mining.discovery.features._FEWEST_ROWS", 1000)
    frame, rng = table(rows=200_000, extra=0)
    frame = with_outcome(frame[["x", "n", "gap"]], rng, (frame.n >= 90) & (frame.x < 45))

    def trace_the_search(stage, done, total):
        if stage == "Binning" and not tracemalloc.is_tracing():
            tracemalloc.start()

    def allocated(memory):
        try:
            [rule] = rulevault.discover(frame, memory=memory, progress=trace_the_search)
            assert rule.count == rule.antecedent_count > 6000
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    rulevault.discover(frame[:9000])  # imports modules and links kernels
    assert allocated("2MB") < (2 + 10) << 20 < allocated("512MB")  # 10 MB for fixed slices


def test_gaps_can_be_the_consequent_or_the_cause():
    frame, rng = table(extra=0)
    frame = with_outcome(frame, rng, frame.gap.notna(), 0.3, 0.0)
    frame.loc[:9, "gap"] = -np.inf
    assert rulevault.discover(frame).top(1)[0].antecedent == ("gap>=-inf",)
    frame.loc[frame.color == "a", "x"] = np.nan
    [rule] = rulevault.discover(frame, consequent="x is missing")
    assert rule.antecedent == ("color=a",) and np.isnan(rule.extra["mean"])
