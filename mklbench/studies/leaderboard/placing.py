"""The two ways to a leaderboard's results: read the stored ones, or fit newcomers among them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mklbench.analysis.findings import listed
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError, UnavailableError
from mklbench.core.wording import count
from mklbench.data.source import Source
from mklbench.extension.registry import registry
from mklbench.harness.planning.designs import RealData, Suite
from mklbench.harness.planning.study import Study
from mklbench.harness.planning.study_methods import study_methods
from mklbench.records.manifest import Manifest
from mklbench.records.sheet import Sheet
from mklbench.records.store import Store
from mklbench.studies.kinds.leaderboard import KIND, finished_sheets, require_protocol
from mklbench.studies.leaderboard.board import Board, the_board
from mklbench.studies.leaderboard.standings import on_left_out
from mklbench.studies.runner import Runner


def has_newcomers(study: Study) -> bool:
    return bool(study.given.get("penalties") or study.plugins)


def read(study: Study, out: Path | None) -> Results:
    """Begins a study of no units, with no data and no fitting. `outputs` writes its files."""
    board = the_board()
    require_protocol(board, study)
    asked = [name for name, _ in _datasets(board, study)]
    sheets = {name: sheet for name in asked if (sheet := board.finished(name))}
    if others := [*(str(name) for name in asked if name not in sheets), *study.tables]:
        raise InputError(
            f"the board does not hold {listed(others)}; --penalties fits every method there"
        )
    if not sheets:
        raise InputError("the board holds none of these datasets yet")
    store = Store(out or Path("mklbench-results", study.kind))
    if (old := store.claim()) and (old.units or old.kind != study.kind):
        raise InputError(
            f"{store.folder} holds a study, which `mklbench report` opens; choose another --out"
        )
    stored = board.study.but(penalties=board.stored_methods)
    snapshot = board.snapshot({name: sheet.entries for name, sheet in sheets.items()})
    stale = [label for label in board.stale(sheets.values()) if label in board.stored_methods]
    manifest = Manifest(
        id="board",
        kind=study.kind,
        main="comparison",
        protocol=board.study.protocol.stored(),
        datasets={name: sheet.info for name, sheet in sheets.items()},
        methods={k: each.info for k, each in study_methods(stored, usual_baselines=False).items()},
        metrics={},
        versions=next(iter(sheets.values())).versions,
        study=board.study.but(penalties=(), datasets=list(sheets)).to_toml(),
        units=(),
        board=snapshot.but(stale=stale),
    )
    store.begin(manifest)
    return Results(store.folder)


def with_newcomers(study: Study, runner: Runner) -> Study:
    """On the datasets that it names. Of a suite, on those that the board holds and can be had."""
    board, datasets, lacking = the_board(), [], {}
    registry().load_files(study.plugins)
    for name, named in _datasets(board, study):
        try:
            made = None if named else registry().create("datasets", name)
            if isinstance(made, RealData):
                made.load()
            datasets.append(name)
        except UnavailableError as error:
            lacking[name] = error
    cause = next(iter(lacking.values()), InputError("the board holds none of these datasets yet"))
    if not (datasets or study.tables or study.files != Source()):
        raise cause
    if lacking:
        runner.say(f"Every method is ranked without {listed(list(lacking))}: {cause}.")
    if new := [
        str(name) for name in datasets if isinstance(name, str) and not board.finished(name)
    ]:
        runner.say(f"The board does not hold {listed(new)}, so its methods are fitted there too.")
    # A resolved study file lists the board's methods beside the newcomers.
    focus = (
        [spec for spec in study.penalties if spec in board.methods]
        if study.focus is None
        else study.focus
    )
    penalties = study.given.get("penalties") or _new_penalties(board)
    study = study.but(datasets=datasets, penalties=penalties, focus=focus)
    for sentence in _on_stale_methods(board, study):
        runner.say(sentence)
    return study


def _new_penalties(board: Board) -> list[str]:
    registered = study_methods(Study(penalties=("all",)), usual_baselines=False)
    return [label for label in registered if label not in board.methods]


def _on_stale_methods(board: Board, study: Study) -> Iterator[str]:
    """Who is fitted again and at what cost, and who is left out."""
    sheets = finished_sheets(board, study)
    stale, entered = board.stale(sheets), KIND.entered(board, study)
    if refitted := [label for label in stale if label in entered]:
        yield (
            f"Today's defaults differ from the stored results', so the run fits {listed(refitted)} "
            f"too: about {_cost(board, sheets, refitted)}, less what its folder already holds."
        )
    if left_out := [label for label in stale if label not in entered]:
        yield f"{on_left_out(left_out)} Together they take about {_cost(board, sheets, left_out)}."


def _cost(board: Board, sheets: list[Sheet], methods: list[str]) -> str:
    """Of fitting these methods where they are stale, by their stored times."""
    seconds = 0.0
    for sheet in sheets:
        stale = set(board.stale([sheet])).intersection(methods)
        seconds += sum(entry.seconds or 0 for entry in sheet.entries if entry.penalty in stale)
    return count(math.ceil(seconds / 60), "CPU minute")


def _datasets(board: Board, study: Study) -> Iterator[tuple[Any, bool]]:
    """Each with whether it was asked for by name."""
    files = study.tables or study.files != Source()
    for spec in study.datasets or ([] if files else [board.name]):
        made = registry().create("datasets", spec) if isinstance(spec, str) else None
        if isinstance(made, Suite):
            yield from ((name, False) for name in made.members if board.finished(name))
        else:
            yield spec, True
