import csv
import io
import subprocess

import pandas as pd
import pytest

from rulevault import RuleClassifier


def lines_of(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.fixture
def trained(cli, tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n" + "x,1\n" * 3 + "z,0\n" * 2)
    assert cli("train", "t.csv", "-o", "m.json").returncode == 0


@pytest.mark.parametrize("strategy", ["vote", "list"])
def test_the_commands_agree_with_the_estimator(strategy, cli, messy, tmp_path):
    (X, y), (other, truth) = messy(500, 0), messy(300, 1, new=["unseen"])
    X.join(y).to_csv(tmp_path / "train.csv", index=False)
    other.join(truth).iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    classifier = RuleClassifier(strategy).fit(X, y)

    shown = cli(
        "train", "train.csv", "--strategy", strategy, "--all", "-o", "m.json", "-o", "m.sql"
    )
    assert all(text in shown.stdout for text in classifier.rules_)
    assert (tmp_path / "m.sql").read_text().startswith("CASE")
    report = cli("predict", "m.json", "test.csv", "-o", "out.csv").stdout
    out = pd.read_csv(tmp_path / "out.csv")
    assert list(out) == ["prediction", "confidence", "rule"]
    assert out["prediction"].tolist() == classifier.predict(other).tolist()
    assert out["rule"].tolist() == classifier.explain(other).tolist()
    confidences = classifier.predict_proba(other).max(axis=1)
    assert out["confidence"].to_numpy() == pytest.approx(confidences, abs=6e-5)
    assert f"({(out['prediction'] == truth).sum()}/300)" in report
    for name, counts in pd.crosstab(truth, out["prediction"]).iterrows():
        assert f"{name} {' '.join(map(str, counts))}" in " ".join(report.split())


def test_every_row_gets_a_line_and_only_known_classes_are_scored(cli, trained):
    rows = "id,a,y\n7,w,1\n8,z,?\n9,,0\n10,z,new\n"
    process = cli.start("predict", "m.json", "-", "--keep", "id", stdin=subprocess.PIPE)
    out, report = process.communicate(rows)
    assert lines_of(out)[:2] == [
        ["id", "prediction", "confidence", "rule"],
        ["7", "1", "0.5999", "default -> y=1"],
    ]
    assert [line[3] for line in lines_of(out)[2:]] == ["a=z -> y=0", "default -> y=1", "a=z -> y=0"]
    assert "(1/3)" in report and "(not in training)" in report


@pytest.mark.parametrize(("rows", "predicted"), [("a\nz\nx\n", ["0", "1"]), ("a,y\n", [])])
def test_rows_with_no_class_are_not_scored(rows, predicted, cli, trained, tmp_path):
    (tmp_path / "new.csv").write_text(rows)
    done = cli("predict", "m.json", "new.csv")
    assert [line[0] for line in lines_of(done.stdout)] == ["prediction", *predicted]
    assert "Accuracy" not in done.stderr


def test_text_stays_text(cli, tmp_path):
    rows = "@a,y\n" + "=x(),=cmd()\n\x1b[2J,-1\n-2+3,+\n" * 9
    (tmp_path / "t.csv").write_text(rows)
    assert "\x1b" not in cli("train", "t.csv", "-o", "m.json").stdout
    head, *lines = lines_of(cli("predict", "m.json", "t.csv", "--keep", "@a").stdout)
    assert head[0] == "'@a"
    assert [line[:2] for line in lines[:3]] == [
        ["'=x()", "'=cmd()"],
        ["\x1b[2J", "-1"],
        ["'-2+3", "+"],
    ]
    assert all(line[3].startswith("'@a") for line in lines)


def test_mistakes_get_a_sentence_and_leave_no_file(cli, trained, tmp_path):
    (tmp_path / "other.csv").write_text("b,c,d\nx,1,2\nz,3,4\n")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    for command, words in {
        "train t.csv -o m.pickle": ".json, .pmml or .sql",
        "train t.csv --layout baskets": "needs a table",
        "train t.csv --class-weight 7=2": "no class '7'",
        "train t.csv --class-weight 1=-2": "0 or more",
        "train other.csv --sample-weight b": "must be a number",
        "predict m.json t.csv -o out.csv --threshold 7=0.2": "no class '7'",
        "predict t.csv t.csv": "not a RuleVault model",
        "predict none.json t.csv": "none.json cannot be read",
        "predict m.json t.csv -o t.csv": "different files",
        "predict m.json t.csv -o out.xlsx": ".csv",
        "predict m.json t.csv -o out.csv --keep id": "no column 'id'",
        "predict m.json other.csv -o out.csv": "lacks the column 'a'",
    }.items():
        done = cli(*command.split())
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before
    assert not list((tmp_path / "tmp").iterdir())
