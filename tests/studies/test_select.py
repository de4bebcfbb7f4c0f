import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from support import outcomes, records, rows, runs, stored

from mklbench import InputError, make_dataset
from mklbench.studies.kind import kind_named


def test_select_from_files_to_the_report_and_mlflow(cli, here, folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 3)), columns=["dose", "<b>", "noise"])
    table["y"] = np.where(table["dose"] + 0.5 * rng.normal(size=100) > 0, "ill", "well")
    table["<b>"] = table["dose"] + 0.4 * table["<b>"]
    table.to_csv("table.csv", index=False)
    screen = " ".join(cli("select --data table.csv --target y --out found").split())
    assert "Selected 1 of 3: dose." in screen and "at most about 5%" in screen
    found = pd.read_csv("found/selection.csv")
    alone = found.set_index("name")["score_alone"]["<b>"]
    assert screen.count("Selected 1") == 1 and "AUC alone AUC lost without" in screen
    assert f"<b> (AUC {alone:.3f}) can predict alone" in screen and "shared with dose" in screen
    assert dict(zip(found["name"], found["selected"])) == {"dose": 1, "<b>": 0, "noise": 0}
    assert "<b>" not in (folder / "found/report.html").read_text()
    drawn = {path.stem.rpartition("-")[2] for path in (folder / "found/figures").iterdir()}
    assert drawn == {"evidence", "effects", "path", "calibration"}
    assert {run.data.tags["level"] for run in runs()} == {"repeat", "summary", "study"}
    assert "already done" in cli("select --config found/study.toml --out found")


def test_a_selection_stored_in_format_2_opens_whole_and_says_that_its_bound_is_weaker(cli):
    released = Path(__file__).parents[1] / "stored" / "select-2"
    shutil.copytree(released, "old", ignore=shutil.ignore_patterns("*.csv"))
    assert "An earlier version made this selection" in " ".join(cli("report old").split())
    wanted, found = (pd.read_csv(Path(at, "selection.csv")) for at in (released, "old"))
    pd.testing.assert_frame_equal(found, wanted)


def test_side_fits_that_fall_short_do_not_withhold_the_answer():
    x = np.random.default_rng(0).normal(size=(60, 3))
    data = make_dataset(x[:, :2], 2 * x[:, 0] + x[:, 2])
    (record,) = records(kind="select", datasets=[data], time_limit=1e-9, n_lams=2)
    assert record.status == "ok" and "stopped short" in record.remarks["selection"]
    assert [block.selected for block in record.details.selection.choice.blocks] == [True, False]


def test_recovery_scores_the_rule(tmp_path):
    settings = {"datasets": "additive-regression:M=8:sparsity=2", "sizes": [100], "n_lams": 4}
    results = stored(tmp_path, kind="recovery", penalties="l1", rule="stability", **settings)
    kind = kind_named("recovery")
    (row,) = kind.tables(results)["recovery.csv"].itertuples()
    assert (row.rule_power, row.rule_false, row.rule_fdr) == (1, 0, 0)
    assert row.rule_bound == pytest.approx(1)
    assert "power 1.00" in list(kind.answers(results))[-1].sentence


@pytest.mark.parametrize(
    "settings",
    [{"rule": "test"}, {"kind": "select", "lam": 1}, {"kind": "select", "repeats": 3}],
)
def test_settings_that_a_kind_would_ignore_are_refused(settings):
    with pytest.raises(InputError, match="`select`"):
        rows(datasets="diabetes", penalties="l1", **settings)


def test_the_baseline_covariates_is_least_squares_on_them():
    x = np.random.default_rng(0).normal(size=(50, 3))
    y = x.sum(axis=1)
    ((record, tested),) = outcomes(
        datasets=[make_dataset(x, y, covariates=[0])], penalties="covariates"
    )
    train = np.setdiff1d(np.arange(50), tested.rows)
    expected = LinearRegression().fit(x[train, :1], y[train]).predict(x[tested.rows, :1])
    assert record.status == "ok" and tested.scores[:, 0] == pytest.approx(expected, abs=1e-6)
