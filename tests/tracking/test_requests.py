"""Levels that pandas changes as MLflow's server parses a request. No socket is opened."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import load_model, scoring_server

from mklbench.cli import commands
from mklbench.tracking.gaps import READ_AS_MISSING

EFFECTS = {
    "therapy": {"Drug": 0, "None": 10},
    "pain": {"mild": 0, "none": 20},
    "code": {"x": 0, "007": 40, "TRUE": 80},
    "release": {"1.1": 0, "1.10": 160, "b": 0},
}
PLAIN = {"therapy": "Drug", "pain": "mild", "code": "x", "release": "b", "dose": "0"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("served"), np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(list(each), 80) for name, each in EFFECTS.items()})
    table["dose"] = rng.normal(size=80)
    table["y"] = sum(table[name].map(each) for name, each in EFFECTS.items()) + table["dose"]
    table.to_csv(folder / "t.csv", index=False)
    words = "fit --target y --kernels linear --penalty l1 --lam 1e-6 --categorical release"
    paths = ["--data", str(folder / "t.csv"), "--out", str(folder / "m")]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "path", sys.path.copy())  # MLflow adds the model's code to it
        result = CliRunner().invoke(commands, [*words.split(), "--missing", "-9.00", *paths])
        assert result.exit_code == 0, result.output
        return load_model(str(folder / "m"))


def ask(model, form, *changes):
    rows = [PLAIN | change for change in changes]
    bodies = {
        "text/csv": pd.DataFrame(rows).to_csv(index=False),
        "application/json": json.dumps({"dataframe_records": rows}),
    }
    answer = scoring_server.invocations(
        bodies[form], form, model, model.metadata.get_input_schema()
    )
    return pd.DataFrame(json.loads(answer.response)["predictions"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"therapy": "None"}, "may be the level 'None'"),
        ({"release": "1.10"}, "may be the level '1.1' or '1.10'"),
    ],
)
def test_csv_is_refused_where_it_has_lost_a_level_and_json_is_answered(model, change, cause):
    with pytest.raises(MlflowException, match=cause) as refusal:
        ask(model, "text/csv", change)
    assert refusal.value.get_http_status_code() == 400
    ((name, level),) = change.items()
    found = ask(model, "application/json", change)["prediction"][0]
    assert found == pytest.approx(EFFECTS[name][level], abs=0.5)


@pytest.mark.parametrize("level", ["007", "TRUE"])
def test_a_level_that_csv_turns_into_a_number_or_a_boolean_is_found(model, level):
    found = ask(model, "text/csv", {"code": level})["prediction"][0]
    assert found == pytest.approx(EFFECTS["code"][level], abs=0.5)


def test_a_null_stays_missing_where_it_cannot_have_come_from_csv(model):
    alone = ask(model, "application/json", {"therapy": None})["prediction"][0]
    rows = [{"therapy": value} for value in (None, "", "None")]
    assert ask(model, "application/json", *rows)["prediction"].tolist() == pytest.approx(
        [alone, alone, 10], abs=0.5
    )
    assert abs(alone - 10) > 1


def test_a_gap_that_may_be_another_spelling_of_a_level_is_noted(model):
    notes = ask(model, "text/csv", {"pain": "None"}, {})["note"].tolist()
    assert notes == ["'pain' is taken as missing, as 'None' is in CSV", ""]


def test_a_code_for_missing_is_known_after_it_has_become_a_number(model):
    coded, empty = ask(model, "text/csv", {"dose": "-9.00"}, {"dose": ""})["prediction"]
    assert coded == empty


def test_a_wild_value_is_answered_as_a_gap_with_a_note(cli):
    x = np.random.default_rng(0).normal(size=40)
    pd.DataFrame({"x": x, "y": 2 * x + x**2}).to_csv("t.csv", index=False)
    cli("fit --data t.csv --target y --lam 0.01 --out model")
    with pytest.warns(UserWarning, match="-999"):
        answer = load_model("model").predict(pd.DataFrame({"x": [-999, np.nan]}))
    assert answer["prediction"][0] == pytest.approx(answer["prediction"][1])
    assert list(answer["note"]) == ["the wild value in 'x' counts as missing", ""]


def test_the_words_are_those_that_pandas_reads_as_missing():
    text = pd.DataFrame({"word": READ_AS_MISSING}).to_csv()
    assert pd.read_csv(io.StringIO(text))["word"].isna().all()
