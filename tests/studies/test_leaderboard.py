"""On a small board of its own. test_shipped_board.py checks the real one."""

import gzip
import io
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from support import rows, run_here

import mklbench
from mklbench.analysis.results import Results
from mklbench.harness.planning.study import Study
from mklbench.output.text import to_csv
from mklbench.records.board import Question, Track
from mklbench.records.store import Store
from mklbench.studies import kind
from mklbench.studies.kinds.leaderboard import KIND
from mklbench.studies.leaderboard import glance, placing
from mklbench.studies.leaderboard.board import the_board
from mklbench.studies.leaderboard.refresh import refresh
from mklbench.studies.leaderboard.standings import gathered
from mklbench.studies.runner import Runner
from mklbench_datasets import table_files
from mklbench_datasets.leaderboard import BuiltInBoard
from mklbench_penalties.l1 import L1

STORED = Path(__file__).parents[1] / "stored"
METHODS = ("l1", "uniform", "covariates")
FIRST = Track("first", "Tables", ("appendicitis", "slump", "msrc", "yacht"), METHODS, 2, True)
NOISY = Track("noisy", "Decoys", ("slump:decoys=4:train_rows=40",), METHODS[:2], 3, True)
AGAIN = NOISY._replace(
    name="again", members=("slump:decoys=2:train_rows=40",), repeats=2, variant_of="noisy"
)
SMALL = {
    "tracks": (FIRST, NOISY, AGAIN),
    "kernel_free": ("covariates",),
    "rivals": (),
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


@pytest.fixture(scope="module")
def filled(tmp_path_factory, empty_store):
    """The folder of the small board, with results on two of its datasets."""
    work = tmp_path_factory.mktemp("refresh")
    uri = f"sqlite:///{shutil.copy(empty_store, work)}"
    with pytest.MonkeyPatch.context() as patch:
        for key, value in (SMALL | {"folder": tmp_path_factory.mktemp("board")}).items():
            patch.setattr(BuiltInBoard, key, value)
        with pytest.MonkeyPatch.context() as briefly:
            run_here(briefly)
            briefly.setattr(mklbench.Picture, "render", lambda *_: b"")
            study = Study(kind="leaderboard", datasets="appendicitis,slump")
            refresh(study, Runner(out=work / "study", tracking_uri=uri))
        yield BuiltInBoard.folder


@pytest.fixture
def board(filled, tmp_path, monkeypatch, unlogged, undrawn):
    """A copy of the small board. test_shipped_board.py draws the figures."""
    monkeypatch.setattr(BuiltInBoard, "folder", shutil.copytree(filled, tmp_path / "board"))
    monkeypatch.setattr("mklbench_datasets.BOARD", BuiltInBoard.folder)
    monkeypatch.setenv("MKLBENCH_DATA", str(tmp_path))
    return the_board()


def alter_provenance(board, dataset, **changes):
    provenance = board.manifest.provenance
    altered = provenance | {dataset: provenance[dataset].but(**changes)}
    board.store.begin(board.manifest.but(provenance=altered))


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
    assert "The noisy track has no stored results yet" in said
    assert said.count("Mean ranks on 2 datasets") == 1
    assert "does not hold 2 of its datasets yet: msrc and yacht" in said
    found, table = (pd.read_csv(f"read/{name}.csv") for name in ("results", "leaderboard"))
    errors = found["rmse"].fillna(found["brier"]).groupby([found["dataset"], found["penalty"]])
    expected = errors.mean().round(9).unstack().rank(axis=1).mean()
    assert table.set_index("penalty")["mean_rank"].to_dict() == expected.to_dict()
    assert "Better than nothing?" in (folder / "read/README.md").read_text()
    assert "does not hold yacht" in cli("leaderboard --datasets yacht", status=1)
    assert "noisy: there are no stored results" in cli("leaderboard --track noisy", status=1)
    assert "did you mean 'first'" in cli("leaderboard --track frist", status=1)
    assert "mklbench[leaderboard]" in cli("leaderboard --penalties lp", status=1)


def test_a_newcomer_is_fitted_with_the_reference_alone_and_loses_by_skipping(
    board, cli, here, folder
):
    # The board holds this one too, and it cannot be had.
    stored = board.manifest
    datasets = stored.datasets | {"msrc": stored.datasets["slump"]}
    provenance = stored.provenance | {"msrc": stored.provenance["slump"]}
    board.store.begin(stored.but(datasets=datasets, provenance=provenance))
    board.store.pack("msrc", {k: r.but(dataset="msrc") for k, r in board.stored("slump").items()})
    (folder / "mine.py").write_text(PLUGIN)
    said = " ".join(cli("leaderboard --plugin mine.py --penalties mine --out new").split())
    assert {(unit.method, unit.repeat) for unit in here} == both("mine", "uniform")
    assert "The noisy track has no stored results yet. --track adds" in said
    assert said.index("mine on each track") < said.index("Mean ranks")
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
    results = Results(board.folder)
    stored = results.rows.query("dataset == 'slump' and penalty == 'l1'")["rmse"]
    assert stored.tolist() == pytest.approx(fresh.tolist(), rel=1e-9)
    assert results.sound and not results.damaged


def test_a_damaged_board_is_named(board):
    (board.folder / "packed/slump.jsonl.gz").write_bytes(gzip.compress(b'{"key":"a"}')[:-5])
    with pytest.raises(mklbench.InputError, match=r"slump\.jsonl\.gz is damaged"):
        planned()


def test_what_is_stale_is_fitted_again(board, monkeypatch):
    everything = both(*METHODS)
    assert planned() == set()
    assert planned(penalties="l1@huber") == both("l1@huber", "uniform")
    changes = [
        (BuiltInBoard, "version", BuiltInBoard.version + 1, both("l1", "uniform")),
        (BuiltInBoard, "revisions", {"covariates": 1}, both("covariates", "uniform")),
        (L1, "grid", {"target_scale": (1, 2)}, both("l1", "uniform")),
        ("mklbench_datasets.tables", "MOST_ROWS", 102, everything),
        ("mklbench.harness.execution.repeat", "TRAIN", 9, everything),  # other splits
    ]
    for owner, name, value, expected in changes:
        with monkeypatch.context() as patch:
            patch.setattr(
                *([f"{owner}.{name}"] if isinstance(owner, str) else [owner, name]), value
            )
            assert planned(penalties="l1,covariates") == expected, name
    info = board.manifest.datasets["slump"]
    assert len(board.current("slump", info)) == len(everything)
    under_other_kernels = board.current("slump", info.but(setup="of other kernels")).values()
    assert {(record.penalty, record.repeat) for record in under_other_kernels} == both("covariates")
    alter_provenance(board, "slump", protocol=board.manifest.protocol | {"folds": 5})
    assert planned(penalties="l1,covariates") == everything


@pytest.fixture
def stale(board, monkeypatch):
    """The board after a change of the defaults."""
    monkeypatch.setattr(BuiltInBoard, "version", BuiltInBoard.version + 1)
    return the_board()


def tables(folder):
    return {name: to_csv(table) for name, table in KIND.tables(Results(Path(folder))).items()}


def sentences(folder):
    return " ".join(answer.sentence for answer in KIND.answers(Results(Path(folder))))


def test_a_stale_board_shows_its_results_and_the_version_that_made_them(stale, tmp_path):
    alter_provenance(stale, "slump", versions={"mklbench": "0.0.7"})
    placing.read(Study(kind="leaderboard", datasets="slump"), tmp_path / "read")
    said = sentences(tmp_path / "read")
    assert "3 methods are ranked on 1 dataset" in said
    assert "made by mklbench 0.0.7. Today's defaults differ, so 2 of the 3 methods" in said


def test_a_method_that_was_never_fitted_does_not_empty_the_board(board, monkeypatch, tmp_path):
    monkeypatch.setattr(BuiltInBoard, "tracks", (FIRST._replace(methods=(*METHODS, "lp")),))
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
    assert "fits uniform. That takes about 1 CPU minute" in before_fitting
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
    assert planned(penalties="lp", datasets="yacht") == both("lp", *METHODS)
    monkeypatch.setattr(BuiltInBoard, "rivals", ("l1",))
    assert planned(penalties="lp") == both("lp", "l1", "uniform")


def test_a_plugin_file_alone_enters_its_own_penalties_and_no_stale_one(stale, monkeypatch):
    monkeypatch.setattr(placing, "study_methods", lambda *_, **__: {"l1": None, "new": None})
    study = placing.with_newcomers(Study(kind="leaderboard", datasets="slump"), print)
    assert study.penalties == ("new",)


def test_a_folder_keeps_its_tables_whatever_board_comes_later(board, folder, here, monkeypatch):
    placing.read(Study(kind="leaderboard"), folder / "read")
    mklbench.leaderboard("lp:p=2", "slump", out="new")
    before = {name: (tables(name), sentences(name)) for name in ("read", "new")}
    assert before["new"][0]["results.csv"].count("\nslump,") == 8
    shutil.rmtree(board.folder)
    later = {
        "version": 99,
        "tracks": (FIRST._replace(methods=("lp",), repeats=3),),
        "reference": "lp",
    }
    for key, value in later.items():
        monkeypatch.setattr(BuiltInBoard, key, value)
    assert {name: (tables(name), sentences(name)) for name in before} == before


@pytest.mark.parametrize("name", ["leaderboard-2-plain", "leaderboard-2-newcomer"])
def test_a_folder_without_a_copy_of_the_board_opens_whole(name):
    found = gathered(Results(STORED / name))
    written = STORED / name / "results.csv"
    assert to_csv(found.rows[pd.read_csv(written).columns]) == written.read_text()
    ranks, then = (
        pd.read_csv(io.StringIO(to_csv(found.table()))),
        pd.read_csv(STORED / name / "leaderboard.csv"),
    )
    pd.testing.assert_frame_equal(ranks[then.columns], then)


def test_refreshing_fits_only_what_is_missing_or_has_failed(board, cli, here):
    other = board.folder / "packed/appendicitis.jsonl.gz"
    untouched = other.read_bytes()
    before = board.stored("slump")
    (key, failed), _, *others = before.items()
    board.store.pack("slump", {key: failed.but(status="failed"), **dict(others)})
    assert not board.is_finished("slump")
    assert "4 of 4 units" in cli("leaderboard --refresh --datasets slump,appendicitis --dry-run")
    cli("leaderboard --refresh --datasets slump,appendicitis")
    ran = [(unit.method, unit.repeat) for unit in here]
    assert ran == [("uniform", 0), ("covariates", 0), ("uniform", 1), ("covariates", 1)]
    after = the_board().stored("slump")
    assert {k: r.scores for k, r in after.items()} == {k: r.scores for k, r in before.items()}
    assert {record.status for record in after.values()} == {"ok"}
    assert other.read_bytes() == untouched


def test_a_refresh_of_an_earlier_version_fits_everything_and_resumes(stale, cli, here, monkeypatch):
    save = Store.save

    def save_until_stopped(self, key, record, predictions):
        if record.dataset == "appendicitis" and record.repeat == 1:
            raise KeyboardInterrupt
        save(self, key, record, predictions)

    command = "leaderboard --refresh --datasets appendicitis,slump"
    with monkeypatch.context() as patch:
        patch.setattr(Store, "save", save_until_stopped)
        cli(command, status=1)
    assert the_board().stale_methods(["slump"]) == []
    assert the_board().stale_methods(["appendicitis"]) == ["l1", "uniform"]
    here.clear()
    cli(command)
    assert [(unit.dataset, unit.repeat) for unit in here] == [("appendicitis", 1)] * 3
    assert the_board().stale_methods(["slump", "appendicitis"]) == []
    assert len(Results(stale.folder).rows) == 12


def test_a_track_is_refreshed_with_its_variant_and_a_newcomer_joins_both_tracks(
    board, cli, here, folder
):
    cli("leaderboard --refresh --track noisy")
    assert Counter(unit.dataset for unit in here) == {NOISY.members[0]: 6, AGAIN.members[0]: 4}
    assert ":" not in "".join(path.name for path in (board.folder / "packed").iterdir())

    said = cli("leaderboard --track noisy --out noisy")
    assert said.startswith(glance.read("noisy")) and said.count("Mean ranks on 1 dataset") == 1
    noisy = pd.read_csv("noisy/results.csv")
    assert set(noisy["n_test"]) == {103 - 40} and len(noisy) == 6
    assert noisy.query("penalty == 'uniform'")["decoys_kept"].tolist() == [4] * 3
    assert set(pd.read_csv("noisy/variants.csv")["track"]) == {"again"}

    here.clear()
    table = mklbench.leaderboard("lp:p=2", "slump", track="first,noisy", out="new")
    fitted = Counter((unit.dataset, unit.method) for unit in here)
    assert fitted == {
        (dataset, method): repeats
        for dataset, repeats in (("slump", 2), (NOISY.members[0], 3))
        for method in ("lp:p=2", "uniform")
    }
    by_method = table.set_index("penalty")
    assert by_method["mean_rank_noisy"].isna().to_dict() == {
        name: name == "covariates" for name in by_method.index
    }
    duels = pd.read_csv("new/duels.csv")
    assert set(duels["wins"] + duels["ties"] + duels["losses"]) == {1}  # slump is one source
    page = (folder / "new/report.html").read_text().partition("What was found")[2]
    assert page.index("On noisy, Lp-MKL (p=2) is in place") < page.index("ranks first")


def test_on_a_track_without_results_only_the_rivals_are_fitted_beside_a_newcomer(board):
    study = placing.with_newcomers(Study(kind="leaderboard", penalties="lp"), print, ["noisy"])
    assert {unit.method for unit in kind.plan(study).units} == {"lp", "uniform"}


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
