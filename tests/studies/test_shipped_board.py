"""If a refit differs, an edit has changed results: raise the board's version or that method's
revision, and run `mklbench leaderboard --refresh`.
"""

from itertools import cycle

from mklbench.extension.registry import registry
from mklbench.harness.board import the_board
from mklbench.harness.plan import Plan
from mklbench.harness.study import Study
from mklbench.harness.worker import Worker
from mklbench.records.board import Entry
from mklbench.studies.kinds.leaderboard import Everything

BOARD = the_board()


def plan(datasets):
    return Plan(Study(kind="leaderboard", datasets=datasets, penalties=()), Everything())


def differing(sample):
    """Of (dataset, method, repeat), those whose refit is not the stored result."""
    made = plan(list(dict.fromkeys(dataset for dataset, _, _ in sample)))
    held = {name: BOARD.held(name, planned.info) for name, planned in made.cases.items()}
    units = [unit for unit in made.units if (unit.dataset, unit.method, unit.repeat) in sample]
    assert len(units) == len(sample)
    worker = Worker(made.kit)
    return [
        unit.slot
        for unit in units
        if not held[unit.dataset][unit.method, unit.repeat].agrees(
            Entry.of(worker.run(unit).record, None)
        )
    ]


def test_it_has_every_built_in_method_in_a_few_megabytes():
    entries = registry().entries["penalties"] | registry().entries["methods"]
    assert {k for k, each in entries.items() if each[0].origin == "mklbench"} <= {*BOARD.methods}
    assert 0 < sum(path.stat().st_size for path in BOARD.folder.iterdir()) < 4e6


def test_no_stored_result_on_the_tables_is_stale():
    names = [name for name in BOARD.parts["tables"] if BOARD.finished(name)]
    assert names
    for name, planned in plan(names).cases.items():
        assert BOARD.held(name, planned.info).keys() == BOARD.places, name


def test_a_refit_of_every_method_gives_its_stored_result():
    # RMSE shows the smallest change, and the hinge loss needs classes.
    turns = zip(BOARD.methods, cycle(["slump", "slump", "appendicitis"]))
    sample = [("appendicitis" if "@" in method else name, method, 0) for method, name in turns]
    assert not differing([*sample, ("new-thyroid", "l1", 1)])


def test_a_refit_on_views_gives_its_stored_result(real_data, monkeypatch):
    monkeypatch.setenv("MKLBENCH_DATA", str(real_data))
    assert not differing([("msrc", "uniform", 0)])


def test_a_refit_would_show_a_change(monkeypatch):
    monkeypatch.setattr("mklbench.harness.repeat.FOLDS", 7)
    assert differing([("slump", "l1", repeat) for repeat in range(3)])
