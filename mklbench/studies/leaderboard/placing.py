"""The two ways to a leaderboard's results: read the stored ones, or fit newcomers among them."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mklbench.analysis.findings import listed
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError, UnavailableError
from mklbench.core.wording import count
from mklbench.extension.registry import registry
from mklbench.harness.planning.designs import RealData, Suite
from mklbench.harness.planning.study import Study
from mklbench.harness.planning.study_methods import study_methods
from mklbench.records.manifest import Manifest
from mklbench.records.store import RESULTS_FOLDER, Store
from mklbench.studies.leaderboard.board import Board, the_board
from mklbench.studies.leaderboard.kind import entered, finished_datasets, require_protocol
from mklbench.studies.leaderboard.sentences import on_left_out

NONE_HELD = "the board holds none of these datasets yet"


def has_newcomers(study: Study) -> bool:
    """Whether the study asks for anything to be fitted."""
    return bool(study.given.get("penalties") or study.plugins)


def read(study: Study, out: Path | None) -> Results:
    """Copy the board's results, stale or not, into a study that has no units of its own.

    It loads no data and fits nothing. `outputs.write` then makes its report.
    """
    board = the_board()
    require_protocol(board, study)
    asked = [spec for spec, _ in _expanded_datasets(board, study)]
    not_held = [str(spec) for spec in asked if not board.is_finished(spec)] + list(study.tables)
    if not_held:
        raise InputError(
            f"the board does not hold {listed(not_held)}; --penalties fits every method there"
        )
    if not asked:
        raise InputError(NONE_HELD)
    store = Store(out or RESULTS_FOLDER / study.kind)
    old = store.claim()
    # Only an earlier copy of the board, which has no units, may be overwritten.
    if old and (old.units or old.kind != study.kind):
        raise InputError(
            f"{store.folder} holds a study, which `mklbench report` opens; choose another --out"
        )
    datasets = list(dict.fromkeys(asked))
    store.begin(_manifest_of_copy(board, datasets))
    for dataset in datasets:
        store.pack(dataset, board.stored(dataset))
    return Results(store.folder)


def _manifest_of_copy(board: Board, datasets: list[str]) -> Manifest:
    """The board's manifest, cut down to these datasets and with its methods' present names."""
    infos = {name: board.manifest.datasets[name] for name in datasets}
    losses = {name: info.loss for name, info in infos.items()}
    methods = study_methods(board.study.but(penalties=board.stored_methods), usual_baselines=False)
    stale = [label for label in board.stale_methods(datasets) if label in board.stored_methods]
    return board.manifest.but(
        protocol=board.study.protocol.stored(),
        datasets=infos,
        methods={label: method.info for label, method in methods.items()},
        versions=board.manifest.provenance[datasets[0]].versions,
        study=board.study.but(penalties=(), datasets=datasets, losses=losses).as_file(),
        units=(),
        board=board.describe(datasets).but(stale=stale),
        provenance={},
    )


def with_newcomers(study: Study, say: Callable[[str], None]) -> Study:
    """Fill in a study's datasets, newcomers and focus, and `say` what else will be fitted."""
    board = the_board()
    registry().load_files(study.plugins)
    datasets = _available_datasets(board, study, say)
    not_held = [spec for spec in datasets if isinstance(spec, str) and not board.is_finished(spec)]
    if not_held:
        say(f"The board does not hold {listed(not_held)}, so its methods are fitted there too.")
    # Board methods that the user names are in focus. The study file that a run writes lists them
    # all, so it states its focus itself.
    focus = study.focus
    if focus is None:
        focus = tuple(spec for spec in study.penalties if spec in board.methods)
    penalties = study.given.get("penalties") or _new_penalties(board)
    study = study.but(datasets=datasets, penalties=penalties, focus=focus)
    for sentence in _on_stale_methods(board, study):
        say(sentence)
    return study


def _expanded_datasets(board: Board, study: Study) -> Iterator[tuple[Any, bool]]:
    """The study's datasets, each with whether it came from a suite.

    A suite is replaced by those of its members that the board holds. A study that names no data
    gets the board's own suite.
    """
    specs = study.datasets
    if not (specs or study.reads_files):
        specs = (board.name,)
    for spec in specs:
        source = registry().create("datasets", spec) if isinstance(spec, str) else None
        if isinstance(source, Suite):
            yield from ((name, True) for name in source.members if board.is_finished(name))
        else:
            yield spec, False


def _available_datasets(board: Board, study: Study, say: Callable[[str], None]) -> list[Any]:
    """The study's datasets, less the members of a suite that cannot be had on this machine."""
    datasets = []
    unavailable: dict[str, InputError] = {}
    for spec, from_suite in _expanded_datasets(board, study):
        source = registry().create("datasets", spec) if from_suite else None
        try:
            if isinstance(source, RealData):
                source.load()
            datasets.append(spec)
        except UnavailableError as error:
            unavailable[spec] = error
    first_error = next(iter(unavailable.values()), InputError(NONE_HELD))
    if not (datasets or study.reads_files):
        raise first_error
    if unavailable:
        say(f"Every method is ranked without {listed(list(unavailable))}: {first_error}.")
    return datasets


def _new_penalties(board: Board) -> list[str]:
    """The registered penalties that are not on the board."""
    registered = study_methods(Study(penalties=("all",)), usual_baselines=False)
    return [label for label in registered if label not in board.methods]


def _on_stale_methods(board: Board, study: Study) -> Iterator[str]:
    """Say which methods are fitted again and at what cost, and which are left out."""
    datasets = finished_datasets(board, study)
    stale = board.stale_methods(datasets)
    taking_part = entered(board, study)
    refitted = [label for label in stale if label in taking_part]
    left_out = [label for label in stale if label not in taking_part]
    if refitted:
        cost = _refit_time(board, datasets, refitted)
        yield (
            f"For want of stored results under today's defaults, the run fits {listed(refitted)}. "
            f"That takes about {cost}, less what its folder already holds."
        )
    if left_out:
        cost = _refit_time(board, datasets, left_out)
        yield f"{on_left_out(left_out)} Together they take about {cost}."


def _refit_time(board: Board, datasets: list[str], methods: list[str]) -> str:
    """How long the methods take to fit wherever they are stale, as in "3 CPU minutes".

    The estimate is the sum of their stored times, so it names any method that has none.
    """
    seconds = 0.0
    for dataset in datasets:
        stale = set(board.stale_methods([dataset])).intersection(methods)
        for record in board.stored(dataset).values():
            if record.penalty in stale and record.measured.effort:
                seconds += record.measured.effort.seconds
    minutes = count(math.ceil(seconds / 60), "CPU minute")
    untimed = [label for label in methods if label not in board.stored_methods]
    return f"{minutes} plus the unknown time of {listed(untimed)}" if untimed else minutes
