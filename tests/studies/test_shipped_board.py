"""If a refit differs, an edit has changed results: raise the board's version or that method's
revision, and run `mklbench leaderboard --refresh`.
"""

import subprocess
import sys
from itertools import cycle, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import brier_score_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mklbench.extension.registry import registry
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.worker import Worker
from mklbench.studies import kind
from mklbench.studies.kinds.leaderboard import KIND
from mklbench.studies.leaderboard import glance
from mklbench.studies.leaderboard.board import the_board
from mklbench.studies.leaderboard.refresh import computed_glance
from mklbench.studies.leaderboard.units import agree

BOARD = the_board()
TRACKS = {track.name: track for track in BOARD.tracks}
NO_PENALTIES = {"best-single", "gaussian"}  # baselines that are registered among them


def plan(datasets):
    """Every unit of the board's methods, whether or not the board holds it."""
    with patch.object(KIND, "needed", lambda study, cases, units: units):
        return kind.plan(BOARD.study.but(datasets=datasets))


def holding(dataset):
    """The methods whose stored results a newcomer would be ranked against."""
    stale = BOARD.stale_methods([dataset])
    return [method for method in BOARD.info.track_of(dataset).methods if method not in stale]


def differing(sample):
    """Of (dataset, method, repeat), those whose refit is not the stored result."""
    made = plan(list(dict.fromkeys(dataset for dataset, _, _ in sample)))
    held = {
        record.slot: record
        for name, planned in made.cases.items()
        for record in BOARD.current(name, planned.info).values()
    }
    units = [unit for unit in made.units if (unit.dataset, unit.method, unit.repeat) in sample]
    assert len(units) == len(set(sample)) > 0
    worker = Worker(made.payload)
    return [unit.slot for unit in units if not agree(held[unit.slot], worker.run(unit).record)]


def test_it_has_every_built_in_method_in_a_few_megabytes():
    entries = registry().entries["penalties"] | registry().entries["methods"]
    built_in = {name for name, each in entries.items() if each[0].origin == "mklbench"}
    assert built_in <= {*BOARD.methods}
    assert {*BOARD.rivals, *BOARD.kernel_free, *BOARD.alternatives} <= {*BOARD.methods}
    assert 0 < sum(path.stat().st_size for path in BOARD.folder.rglob("*.*")) < 4e6


def test_each_track_has_the_reference_and_the_methods_that_its_questions_name():
    labels = [label for track in BOARD.tracks for label in track.members]
    assert labels == [registry().create("datasets", label).spec for label in dict.fromkeys(labels)]
    for track in BOARD.tracks:
        asked = [q for q in BOARD.questions if q.track == (track.variant_of or track.name)]
        named = {label for question in asked for label in (question.rival, *question.methods)}
        assert asked and {BOARD.reference, *named} <= set(track.methods), track.name
    for name in ("tables", "multi-view", "decoys", "survival"):
        assert set(registry().names("penalties")) - set(TRACKS[name].methods) <= NO_PENALTIES


def test_it_shows_every_dataset_that_it_holds_and_its_stored_tables_are_the_computed_ones():
    assert glance.read("multi-view") == computed_glance(BOARD, "multi-view"), "refresh the board"
    for track in BOARD.info.main_tracks:
        if BOARD.stored_methods(track):
            assert f"on {len(track.members)} datasets" in glance.read(track.name)
    keys = [key for name in BOARD.info.suite for key in BOARD.stored(name)]
    assert list(BOARD.manifest.units) == keys


def test_its_table_is_printed_before_any_numerical_library_is_imported():
    without = "import sys; sys.modules['numpy'] = None; from mklbench.cli import main; main()"
    run = subprocess.run([sys.executable, "-c", without, "leaderboard"], capture_output=True)
    assert run.stdout.decode().strip() == glance.read("all").strip() != ""


def stored_and_split(dataset, method):
    """A stored result, with its lesson, and its test rows."""
    made = plan([dataset])
    (unit,) = (unit for unit in made.units if (unit.method, unit.repeat) == (method, 0))
    repeat = Repeat(made.payload, unit)
    held = BOARD.current(dataset, made.cases[dataset].info).values()
    stored = {record.slot: record for record in held}[unit.slot]
    return stored, repeat.lesson(None), repeat.test


def test_the_stored_ridge_is_that_of_scikit_learn_called_directly():
    stored, lesson, test = stored_and_split("slump", "linear-l2")
    grid = {"ridge__alpha": 10.0 ** np.arange(5, -4, -1)}
    pipeline = make_pipeline(StandardScaler(), Ridge())
    search = GridSearchCV(pipeline, grid, cv=lesson.cv(), scoring="neg_mean_squared_error")
    predicted = search.fit(lesson.data.samples.table, lesson.data.target).predict(
        test.samples.table
    )
    assert stored.scores["rmse"] == pytest.approx(root_mean_squared_error(test.target, predicted))


def test_the_stored_catboost_is_that_of_its_library_called_directly():
    catboost = pytest.importorskip("catboost")
    stored, lesson, test = stored_and_split("new-thyroid", "catboost")
    model = catboost.CatBoostClassifier(
        random_seed=lesson.seed, thread_count=1, verbose=False, allow_writing_files=False
    )
    chances = model.fit(lesson.data.samples.table, lesson.data.target).predict_proba(
        test.samples.table
    )
    assert stored.scores["brier"] == pytest.approx(brier_score_loss(test.target, chances), rel=1e-3)


def test_a_few_methods_make_one_tabular_with_spreads_and_each_task_has_a_ranking(cli):
    look = "--methods mixed,lp,uniform --table-width column"
    cli(f"leaderboard {look} --datasets hepatitis,haberman,glass,yacht --out b")
    source = Path("b/tables/accuracy.tex").read_text()
    assert (source.count(r"\toprule"), source.count(r"$\pm$")) == (1, 9)
    rows = pd.read_csv("b/results.csv")
    glass = rows.query("dataset == 'glass' and penalty == 'mixed'")["accuracy"]
    assert f"{glass.mean():.3f} ±{glass.std():.3f}" in Path("b/tables/accuracy.md").read_text()
    assert rows["penalty"].nunique() > 3
    assert len(pd.read_csv("b/tables/regression-mean-ranks.csv")) == 3
    assert "Too few datasets" in Path("b/tables/duels-Mixed-norm.tex").read_text()


def test_what_is_said_to_hold_on_the_tables_is_of_todays_data_splits_and_kernels():
    tables = TRACKS["tables"]
    for name, planned in plan(tables.members).cases.items():
        expected = holding(name)
        assert "linear-l2" in expected
        held = {(r.penalty, r.repeat) for r in BOARD.current(name, planned.info).values()}
        assert held == set(product(expected, range(tables.repeats))), name


def test_a_refit_of_every_method_that_holds_gives_its_stored_result():
    # RMSE shows the smallest change, and the hinge loss needs classes.
    turns = zip(TRACKS["tables"].methods, cycle(["slump", "slump", "appendicitis"]))
    sample = [("appendicitis" if "@" in method else name, method, 0) for method, name in turns]
    sample += [("new-thyroid", method, 1) for method in ("l1", "linear-l2")]
    sample += [("hepatitis", method, 0) for method in ("gam", "forest")]  # it has missing values
    assert not differing([unit for unit in sample if unit[1] in holding(unit[0])])


def test_a_refit_on_the_other_tracks_gives_its_stored_result(real_data, monkeypatch):
    monkeypatch.setenv("MKLBENCH_DATA", str(real_data))
    decoyed = "slump:decoys=150:train_rows=200"
    sample = [(name, "uniform", 0) for name in ("msrc", decoyed, "lung-genes", "veteran")]
    assert not differing(sample)


def test_a_refit_would_show_a_change(monkeypatch):
    monkeypatch.setattr("mklbench.harness.execution.repeat.FOLDS", 7)
    assert differing([("slump", "gam", repeat) for repeat in range(5)])
