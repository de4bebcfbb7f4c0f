"""If a refit differs, an edit has changed results: raise the board's version or that method's
revision. Each test covers the results that the board says still hold, which are all of them once
`mklbench leaderboard --refresh` has been run.
"""

from itertools import cycle, product
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from mklbench.extension.registry import registry
from mklbench.harness.execution.worker import Worker
from mklbench.harness.planning.study import Study
from mklbench.studies import kind
from mklbench.studies.kinds.leaderboard import KIND
from mklbench.studies.leaderboard import placing
from mklbench.studies.leaderboard.board import the_board
from mklbench.studies.leaderboard.standings import gathered
from mklbench.studies.leaderboard.units import agree

BOARD = the_board()


def plan(datasets):
    """Every unit of the board's methods, whether or not the board holds it."""
    with patch.object(KIND, "needed", lambda study, cases, units: units):
        return kind.plan(BOARD.study.but(datasets=datasets))


def holding(dataset):
    """The methods whose stored results a newcomer would be ranked against."""
    stale = BOARD.stale_methods([dataset])
    return [method for method in BOARD.methods if method not in stale]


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
    assert built_in - {*BOARD.methods} == {"linear-cox"}  # the board has no survival data
    assert {BOARD.reference, *BOARD.rivals, *BOARD.kernel_free} <= {*BOARD.methods}
    assert 0 < sum(path.stat().st_size for path in BOARD.folder.rglob("*.*")) < 4e6


def test_it_shows_every_stored_result(tmp_path):
    board = gathered(placing.read(Study(kind="leaderboard"), tmp_path))
    assert board.overall.datasets == list(BOARD.members)
    assert len(board.rows) == len(BOARD.manifest.units)
    assert list(BOARD.manifest.units) == [k for name in BOARD.members for k in BOARD.stored(name)]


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
    for name, planned in plan(BOARD.parts["tables"]).cases.items():
        is_current = BOARD.manifest.provenance[name].board_version == BOARD.version
        expected = BOARD.stored_methods if is_current else BOARD.kernel_free
        held = {(r.penalty, r.repeat) for r in BOARD.current(name, planned.info).values()}
        assert held == set(product(expected, range(BOARD.repeats))), name


def test_a_refit_of_every_method_that_holds_gives_its_stored_result():
    # RMSE shows the smallest change, and the hinge loss needs classes.
    turns = zip(BOARD.methods, cycle(["slump", "slump", "appendicitis"]))
    sample = [("appendicitis" if "@" in method else name, method, 0) for method, name in turns]
    sample += [("new-thyroid", method, 1) for method in ("l1", "linear-l2")]
    sample += [("hepatitis", method, 0) for method in BOARD.kernel_free]  # it has missing values
    assert not differing([unit for unit in sample if unit[1] in holding(unit[0])])


def test_a_refit_on_views_gives_its_stored_result(real_data, monkeypatch):
    monkeypatch.setenv("MKLBENCH_DATA", str(real_data))
    method = "uniform" if "uniform" in holding("msrc") else "linear-l2"
    assert not differing([("msrc", method, 0)])


def test_a_refit_would_show_a_change(monkeypatch):
    monkeypatch.setattr("mklbench.harness.execution.repeat.FOLDS", 7)
    assert differing([("slump", "boosting", repeat) for repeat in range(2)])
