"""Each verb on a result of a kind that it was not first made for."""

from pathlib import Path

import pytest

import rulevault

EXAMPLE = Path(__file__).parents[2] / "examples" / "deployments.csv"


def test_the_top_of_an_export_is_by_wilson_bound(cli):
    cli("mine", EXAMPLE, "-o", "r.csv")
    plain, by_wilson = (
        cli("apply", "r.csv", EXAMPLE, "--top", 3, *more) for more in ((), ("--sort", "wilson"))
    )
    assert plain.stdout == by_wilson.stdout and "->" in plain.stdout


def test_a_store_of_itemsets_has_no_rules(cli):
    cli("itemsets", EXAMPLE, "--closed", "--min-support", "5%", "--store", "s")
    for verb in ("rules", "s"), ("apply", "s", EXAMPLE), ("report", "s"):
        done = cli(*verb)
        assert done.returncode == 2 and "holds itemsets" in done.stderr


def test_findings_print_their_p_value_and_are_general_only_at_a_confidence():
    with rulevault.discover(EXAMPLE) as findings:
        [finding] = findings.top()
        assert f"p_value {finding.extra['p_value']:.3g}" in str(finding)
        with pytest.raises(rulevault.UsageError, match="--min-confidence"):
            findings.filter(general=True)
        assert len(findings.filter(general=True, min_confidence=0.9)) == 1


def test_a_bound_is_shown_as_it_was_typed(cli, tmp_path):
    rows = [f"{n / 2},{n % 7},{'yes' if n < 19 else 'no'}" for n in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["age,size,y", *rows]))
    done = cli("explain", "t.csv", "age<=9 & size>3 -> y=yes")
    assert done.stdout.startswith("age<=9 & size>3 -> y=yes\nHolds in 7 of the 7 rows")


def test_stats_are_no_folder_of_parts(cli):
    done = cli("mine", EXAMPLE, "--stats", "s.parquet/", "-o", "r.csv")
    assert done.returncode == 2 and "is a folder" in done.stderr and "Wrote" not in done.stderr
