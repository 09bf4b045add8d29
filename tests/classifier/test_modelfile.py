import csv
import hashlib
import json
import pickle
import random
import re
from pathlib import Path

import pandas as pd
import pytest

from rulevault import UsageError
from rulevault.classifier.model import ModelRule
from rulevault.classifier.modelfile import read_model
from rulevault.classifier.predictor import Predictor
from rulevault.model.conditions import Condition
from rulevault.options.classifier import STRATEGIES
from rulevault.options.input import Format

FIXTURE = Path(__file__).with_name("model-version-1.json")


def test_a_model_reads_back_equal(fitted, tmp_path):
    fitted[0].write(tmp_path / "m.json")
    assert read_model(tmp_path / "m.json") == fitted[0].model_


def test_version_1_is_read_whole():
    model = read_model(FIXTURE)
    assert (model.strategy, model.classes, model.start) == ("vote", ("no", "sí"), (405, 0))
    assert model.rules == (
        ModelRule(
            (Condition("sky", ("fog", "sun")), Condition("heat", (), 15.5, 30.0)), 1, 1500, (1, 7)
        ),
        ModelRule((Condition("heat", high=15.5),), 0, 700, (6, 1)),
        ModelRule((), 0, 0, (12, 8)),
    )
    rows = {"heat": ["20", "15,4", "30", "-"], "sky": ["sun", "sun", "fog", "sun"]}
    [(_, _, made)] = Predictor(model).classify(rows, Format())
    assert made.rules.tolist() == [0, 1, 2, 2]
    assert made.confidences == pytest.approx([0.7493, 0.7512, 0.5999, 0.5999], abs=1e-4)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_model_of_the_first_release_predicts_as_it_did(strategy, cli):
    """Some stamps round to a cut. Those cuts now print exactly, so their digits are left out."""
    folder = FIXTURE.with_name("written-by-0.1.0")
    now = cli("predict", folder / f"{strategy}.json", folder / "rows.csv").stdout
    then = (folder / f"{strategy}.csv").read_text(encoding="utf-8")
    now, then = (re.sub(r"\d{19}|[\d.]+e\+18", "N", text).splitlines() for text in (now, then))
    assert list(csv.reader(now)) == list(csv.reader(then))


def test_estimators_that_the_first_release_pickled_predict_as_they_did():
    held = pickle.loads((FIXTURE.with_name("written-by-0.1.0") / "estimators.pickle").read_bytes())
    X = pd.DataFrame(held["rows"])
    for classifier, predicted, probabilities in held["fitted"]:
        assert classifier.predict(X).tolist() == predicted
        assert classifier.predict_proba(X)[:, 0] == pytest.approx(probabilities)
        assert set(classifier.explain(X)) <= set(classifier.rules_)
    assert held["unfitted"].fit(X, predicted).score(X, predicted) > 0.9


def test_new_line_ends_and_indents_do_no_harm(tmp_path):
    text = json.dumps(json.loads(FIXTURE.read_text()), indent=4, ensure_ascii=False)
    (tmp_path / "m.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert read_model(tmp_path / "m.json") == read_model(FIXTURE)


def test_an_unknown_version_is_refused_by_name(tmp_path):
    (tmp_path / "m.json").write_text('{"format": "rulevault-classifier", "version": 7}')
    with pytest.raises(UsageError, match=r"m\.json has format version 7.*reads up to version 2"):
        read_model(tmp_path / "m.json")


@pytest.mark.parametrize("content", [b"", b"{}", b"a,y\nx,1\n", b"\x80\x04\x95", b"<PMML/>"])
def test_a_foreign_file_is_refused(content, tmp_path):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(UsageError, match="not a RuleVault model"):
        read_model(tmp_path / "m.json")


def test_damage_gives_the_same_model_or_a_refusal(tmp_path):
    whole, model, chance = FIXTURE.read_bytes(), read_model(FIXTURE), random.Random(0)
    for at in range(0, len(whole), 3):
        flipped = whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]
        for content in (flipped, whole[:at]):
            path = tmp_path / f"{at}-{len(content)}m.json"
            path.write_bytes(content)
            try:
                assert read_model(path) == model
            except UsageError as error:
                assert path.name in str(error)


@pytest.mark.parametrize(
    "change",
    [
        lambda body: body["rules"].pop(),
        lambda body: body["rules"][0].update(label=2),
        lambda body: body["rules"][0].update(counts=[1]),
        lambda body: body["rules"][0]["conditions"][0].update(column="moon"),
        lambda body: body["rules"][1]["conditions"][0].update(high=3),
        lambda body: body["rules"][0]["conditions"][0].update(values=["fog", "hail"]),
        lambda body: body["rules"][0]["conditions"][0].update(part="hour"),
        lambda body: body["start"].pop(),
        lambda body: body["schema"]["columns"][1]["values"].pop(),
    ],
)
def test_an_unsound_model_with_a_right_checksum_is_refused(change, tmp_path):
    body = json.loads(FIXTURE.read_text())
    head = {key: body.pop(key) for key in ("format", "version", "sha256")}
    change(body)
    head["sha256"] = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
    (tmp_path / "m.json").write_text(json.dumps(head | body))
    with pytest.raises(UsageError, match="damaged"):
        read_model(tmp_path / "m.json")
