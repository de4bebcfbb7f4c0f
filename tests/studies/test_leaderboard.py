"""On a small board of its own. test_shipped_board.py checks the real one."""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import rows

import mklbench
from mklbench.analysis.results import Results
from mklbench.harness.execution.executor import LocalExecutor
from mklbench.harness.execution.worker import Worker
from mklbench.harness.planning.study import Study
from mklbench.output.text import to_csv
from mklbench.records.board import Question
from mklbench.studies import kind
from mklbench.studies.kinds.leaderboard import KIND, gathered
from mklbench.studies.leaderboard import placing
from mklbench.studies.leaderboard.board import the_board
from mklbench.studies.leaderboard.refresh import refresh
from mklbench.studies.runner import Runner
from mklbench_datasets import table_files
from mklbench_datasets.leaderboard import Leaderboard
from mklbench_penalties.l1 import L1

STORED = Path(__file__).parents[1] / "stored"
SHIPPED = Leaderboard.folder
SMALL = {
    "members": ("appendicitis", "slump", "msrc", "yacht"),
    "methods": ("l1", "uniform", "covariates"),
    "kernel_free": ("covariates",),
    "rivals": (),
    "repeats": 2,
    "questions": (Question("Better than nothing?", "covariates"),),
}
PLUGIN = """
from mklbench import Fitted, Method, UnsupportedError, hookimpl

class Mine(Method):
    name = "mine"

    def fit(self, lesson):
        if lesson.data.classes:
            raise UnsupportedError("only numbers")
        return Fitted(lambda samples: 0 * samples.table[:, :1] + 30)

@hookimpl
def mklbench_methods():
    return [Mine]
"""


def in_this_process(self, job, units, timeout):
    worker = Worker(self.payload)
    return ((unit, job(worker, unit)) for unit in units)


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for key, value in (SMALL | {"folder": tmp_path_factory.mktemp("sheets")}).items():
            patch.setattr(Leaderboard, key, value)
        with pytest.MonkeyPatch.context() as briefly:
            briefly.setattr(LocalExecutor, "run", in_this_process)
            refresh(the_board(), Study(datasets="appendicitis,slump"), Runner())
        yield Leaderboard.folder


@pytest.fixture
def board(sheets, tmp_path, monkeypatch):
    monkeypatch.setattr(Leaderboard, "folder", shutil.copytree(sheets, tmp_path / "sheets"))
    monkeypatch.setenv("MKLBENCH_DATA", str(tmp_path))
    return the_board()


def planned(**settings):
    study = Study(kind="leaderboard", **{"penalties": "l1", "datasets": "slump"} | settings)
    return {(unit.method, unit.repeat) for unit in kind.plan(study).units}


def both(*methods):
    return {(method, repeat) for method in methods for repeat in range(2)}


def test_reading_needs_no_data_and_says_what_the_board_lacks(board, cli, here, folder, monkeypatch):
    monkeypatch.setattr(table_files, "find_spec", lambda name: None)
    said = " ".join(cli("leaderboard --out read").split())
    assert not here
    assert "3 methods are ranked on 2 datasets" in said
    assert "does not hold 2 of them yet: msrc and yacht" in said
    found, table = (pd.read_csv(f"read/{name}.csv") for name in ("results", "leaderboard"))
    errors = found["rmse"].fillna(-found["accuracy"]).groupby([found["dataset"], found["penalty"]])
    expected = errors.mean().round(9).unstack().rank(axis=1).mean()
    assert table.set_index("penalty")["mean_rank"].to_dict() == expected.to_dict()
    assert "Better than nothing?" in (folder / "read/README.md").read_text()
    assert "does not hold yacht" in cli("leaderboard --datasets yacht", status=1)
    assert "mklbench[leaderboard]" in cli("leaderboard --penalties lp", status=1)


def test_a_newcomer_is_fitted_with_the_reference_alone_and_loses_by_skipping(
    board, cli, here, folder
):
    # The board holds this one too, and it cannot be had.
    shutil.copy(board.path("slump"), board.path("msrc"))
    (folder / "mine.py").write_text(PLUGIN)
    said = " ".join(cli("leaderboard --plugin mine.py --penalties mine --out new").split())
    assert {(unit.method, unit.repeat) for unit in here} == both("mine", "uniform")
    assert "ranked without msrc" in said and "stored scores in 4 of 4 units" in said
    mine = pd.read_csv("new/leaderboard.csv").set_index("penalty").loc["mine"]
    assert (mine["mean_rank"], mine["datasets"], mine["failed"]) == (4, 1, 1)
    duel = pd.read_csv("new/duels.csv").set_index(["first", "second"]).loc["mine", "l1"]
    assert (duel["wins"], duel["ties"], duel["losses"]) == (0, 0, 2)
    assert "4 of 4 units" in (folder / "new/report.html").read_text()
    assert cli("leaderboard --config new/study.toml --out new --dry-run").count("0 of 8 units") == 1
    assert "holds a study" in cli("leaderboard --out new", status=1)


def test_stored_results_are_those_of_an_ordinary_comparison(board):
    fresh = rows(datasets="slump", penalties="l1", repeats=2)["rmse"]
    stored = [e.scores["rmse"] for e in board.sheet("slump").entries if e.penalty == "l1"]
    assert stored == pytest.approx(fresh.tolist(), rel=1e-9)


def test_what_is_stale_is_fitted_again(board, monkeypatch):
    everything = both(*SMALL["methods"])
    assert planned() == set()
    assert planned(penalties="l1@huber") == both("l1@huber", "uniform")
    changes = [
        (Leaderboard, "version", Leaderboard.version + 1, both("l1", "uniform")),
        (Leaderboard, "revisions", {"covariates": 1}, both("covariates", "uniform")),
        (L1, "grid", {"target_scale": (1, 2)}, both("l1", "uniform")),
        ("mklbench_datasets.sampling", "MOST_ROWS", 102, everything),
        ("mklbench.harness.execution.repeat", "TRAIN", 9, everything),  # other splits
    ]
    for owner, name, value, expected in changes:
        with monkeypatch.context() as patch:
            patch.setattr(
                *([f"{owner}.{name}"] if isinstance(owner, str) else [owner, name]), value
            )
            assert planned(penalties="l1,covariates") == expected, name
    sheet = board.sheet("slump")
    sheet.but(info=sheet.info.but(setup="of other kernels")).write(board.path("slump"))
    assert planned() == both("l1", "uniform")
    sheet.but(protocol=sheet.protocol | {"folds": 5}).write(board.path("slump"))
    assert planned(penalties="l1,covariates") == everything


@pytest.fixture
def stale(board, monkeypatch):
    """The board after a change of the defaults. Figures are not drawn."""
    monkeypatch.setattr(Leaderboard, "version", Leaderboard.version + 1)
    monkeypatch.setattr(mklbench.Picture, "render", lambda *_: b"")
    return the_board()


def tables(folder):
    return {name: to_csv(table) for name, table in KIND.tables(Results(Path(folder))).items()}


def sentences(folder):
    return " ".join(answer.sentence for answer in KIND.answers(Results(Path(folder))))


def test_a_stale_board_shows_its_results_and_the_version_that_made_them(stale, tmp_path):
    sheet = stale.sheet("slump")
    sheet.but(versions={"mklbench": "0.0.7"}).write(stale.path("slump"))
    placing.read(Study(kind="leaderboard", datasets="slump"), tmp_path / "read")
    said = sentences(tmp_path / "read")
    assert "3 methods are ranked on 1 dataset" in said
    assert "made by mklbench 0.0.7. Today's defaults differ, so 2 of the 3 methods" in said


def test_a_method_that_was_never_fitted_does_not_empty_the_board(board, monkeypatch, tmp_path):
    monkeypatch.setattr(Leaderboard, "methods", (*SMALL["methods"], "lp"))
    placing.read(Study(kind="leaderboard"), tmp_path / "read")
    said = sentences(tmp_path / "read")
    assert "3 methods are ranked on 2 datasets" in said and "today's defaults: lp." in said
    assert "defaults differ" not in said


def test_a_newcomer_meets_no_stale_result(stale, cli, here, folder):
    (folder / "mine.py").write_text(PLUGIN)
    said = " ".join(
        cli("leaderboard --plugin mine.py --penalties mine --datasets slump --out new").split()
    )
    before_fitting = said.partition("103 rows")[0]
    assert "fits uniform too: about 1 CPU minute" in before_fitting
    assert "today's defaults: l1. Add any of them to --penalties" in before_fitting
    assert {(unit.method, unit.repeat) for unit in here} == both("mine", "uniform")
    stored = pd.read_csv("new/results.csv").groupby("penalty")["stored"].all().to_dict()
    assert stored == {"mine": False, "uniform": False, "covariates": True}
    assert "today's defaults: l1." in sentences("new")
    assert "0 of 4 units" in cli("leaderboard --config new/study.toml --out new --dry-run")


def test_stale_methods_are_fitted_if_they_are_rivals_or_named(stale, monkeypatch):
    assert planned(penalties="lp") == both("lp", "uniform")
    assert planned(penalties="lp,l1") == both("lp", "l1", "uniform")
    assert planned(penalties="all") >= both("l1", "uniform")
    assert planned(penalties="lp", datasets="yacht") == both("lp", *SMALL["methods"])
    monkeypatch.setattr(Leaderboard, "rivals", ("l1",))
    assert planned(penalties="lp") == both("lp", "l1", "uniform")


def test_a_plugin_file_alone_enters_its_own_penalties_and_no_stale_one(stale, monkeypatch):
    monkeypatch.setattr(placing, "study_methods", lambda *_, **__: {"l1": None, "new": None})
    study = placing.with_newcomers(Study(kind="leaderboard", datasets="slump"), Runner())
    assert study.penalties == ("new",)


def test_a_folder_keeps_its_tables_whatever_board_comes_later(board, folder, here, monkeypatch):
    monkeypatch.setattr(mklbench.Picture, "render", lambda *_: b"")
    placing.read(Study(kind="leaderboard"), folder / "read")
    mklbench.leaderboard("lp:p=2", "slump", out="new")
    before = {name: (tables(name), sentences(name)) for name in ("read", "new")}
    assert before["new"][0]["results.csv"].count("\nslump,") == 8
    shutil.rmtree(board.folder)
    later = {"version": 99, "methods": ("lp",), "reference": "lp", "repeats": 3, "parts": {}}
    for key, value in later.items():
        monkeypatch.setattr(Leaderboard, key, value)
    assert {name: (tables(name), sentences(name)) for name in before} == before


@pytest.mark.parametrize("name", ["leaderboard-2-plain", "leaderboard-2-newcomer"])
@pytest.mark.parametrize("sheets_are_gone", [False, True])
def test_a_folder_without_a_snapshot_opens_whole(name, sheets_are_gone, monkeypatch, tmp_path):
    monkeypatch.setattr(Leaderboard, "folder", tmp_path if sheets_are_gone else SHIPPED)
    found = gathered(Results(STORED / name))
    assert to_csv(found.rows) == (STORED / name / "results.csv").read_text()
    ranks = pd.read_csv(io.StringIO(to_csv(found.table())))
    pd.testing.assert_frame_equal(ranks, pd.read_csv(STORED / name / "leaderboard.csv"))


def test_refreshing_fits_what_is_missing_and_then_what_failed(board, cli, here):
    sheet, untouched = board.sheet("slump"), board.path("appendicitis").read_bytes()
    failed, _, *others = sheet.entries
    sheet.but(entries=(failed.but(status="failed"), *others)).write(board.path("slump"))
    assert not board.finished("slump")
    cli("leaderboard --refresh --datasets slump,appendicitis")
    ran = [(unit.method, unit.repeat) for unit in here]
    assert ran == [("uniform", 1), ("covariates", 1), ("uniform", 0), ("covariates", 0)]
    assert [e.scores for e in board.finished("slump").entries] == [e.scores for e in sheet.entries]
    assert board.path("appendicitis").read_bytes() == untouched


@pytest.mark.parametrize("setting", [{"seed": 1}, {"repeats": 3}, {"loss": "hinge"}, {"lam": 1}])
def test_the_protocol_is_fixed(board, setting):
    with pytest.raises(mklbench.InputError, match=f"fixes `{next(iter(setting))}"):
        planned(**setting)


def test_a_penalty_with_its_own_loss_is_that_of_a_study_with_the_loss():
    small = {"datasets": "appendicitis", "n_lams": 3}
    plain, own = rows(penalties="l1,l1@hinge", **small).to_dict("records")
    (whole,) = rows(penalties="l1", loss="hinge", **small).to_dict("records")
    assert own["objective"] == pytest.approx(whole["objective"]) != plain["objective"]
    assert (own["penalty"], own["auc"]) == ("l1@hinge", whole["auc"])
    assert pd.isna(own["test_loss"])
