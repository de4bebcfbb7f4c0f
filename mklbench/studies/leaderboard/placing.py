"""The two ways to a leaderboard's results: read the stored ones, or fit newcomers among them."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mklbench.analysis.findings import listed
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError, UnavailableError
from mklbench.core.wording import count
from mklbench.extension.registry import registry
from mklbench.harness.planning.designs import RealData
from mklbench.harness.planning.study import Study
from mklbench.harness.planning.study_methods import study_methods
from mklbench.records.board import Track
from mklbench.records.manifest import Manifest
from mklbench.records.store import RESULTS_FOLDER, Store
from mklbench.studies.leaderboard.board import Board, the_board
from mklbench.studies.leaderboard.choosing import datasets_asked, tracks_named, with_variants
from mklbench.studies.leaderboard.kind import entered, require_protocol, stale_in
from mklbench.studies.leaderboard.sentences import on_empty_tracks, on_left_out

NONE_HELD = "the board holds none of these datasets yet"


def has_newcomers(study: Study) -> bool:
    """Whether the study asks for anything to be fitted."""
    return bool(study.given.get("penalties") or study.plugins)


def read(study: Study, out: Path | None, tracks: Sequence[str] = ()) -> Results:
    """Copy the board's results, stale or not, into a study that has no units of its own.

    It loads no data and fits nothing. `outputs.write` then makes its report.
    """
    board = the_board()
    require_protocol(board, study)
    datasets = _stored_datasets(board, study, tracks_named(board, tracks))
    store = Store(out or RESULTS_FOLDER / "-".join([study.kind, *tracks]))
    old = store.claim()
    # Only an earlier copy of the board, which has no units, may be overwritten.
    if old and (old.units or old.kind != study.kind):
        raise InputError(
            f"{store.folder} holds a study, which `mklbench report` opens; choose another --out"
        )
    store.begin(manifest_of_copy(board, datasets))
    for dataset in datasets:
        store.pack(dataset, board.stored(dataset))
    return Results(store.folder)


def _stored_datasets(board: Board, study: Study, tracks: list[Track]) -> list[str]:
    """The datasets to show. Raise InputError if the board lacks one that is named, or has none."""
    if not (tracks or study.datasets or study.reads_files):
        tracks = board.info.main_tracks
    asked = datasets_asked(board, study, with_variants(board, tracks))
    held = [spec for spec, _ in asked if isinstance(spec, str) and board.is_finished(spec)]
    named = [spec for spec, by_itself in datasets_asked(board, study, tracks) if by_itself]
    not_held = [str(spec) for spec in named if spec not in held] + list(study.tables)
    if not_held:
        raise InputError(
            f"the board does not hold {listed(not_held)}; --penalties fits its methods there"
        )
    if tracks and not held:
        names = listed([track.name for track in tracks])
        raise InputError(
            f"{names}: there are no stored results yet; --penalties fits methods there"
        )
    if not held:
        raise InputError(NONE_HELD)
    return list(dict.fromkeys(held))


def manifest_of_copy(board: Board, datasets: list[str]) -> Manifest:
    """The board's manifest, cut down to these datasets and with its methods' present names."""
    infos = {name: board.manifest.datasets[name] for name in datasets}
    losses = {name: info.loss for name, info in infos.items()}
    tracks = {board.info.track_of(name) for name in datasets}
    stored = {label for track in tracks for label in board.stored_methods(track)}
    labels = [label for label in board.methods if label in stored]
    methods = study_methods(board.study.but(penalties=labels), usual_baselines=False)
    stale = [label for label in board.stale_methods(datasets) if label in stored]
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


def with_newcomers(study: Study, say: Callable[[str], None], tracks: Sequence[str] = ()) -> Study:
    """Fill in a study's datasets, newcomers and focus, and `say` what else will be fitted."""
    board = the_board()
    registry().load_files(study.plugins)
    joined = tracks_named(board, tracks)
    if not (joined or study.datasets or study.reads_files):
        joined = _usual_tracks(board, say)
    datasets = _available_datasets(board, study, joined, say)
    names = [spec for spec in datasets if isinstance(spec, str)]
    not_held = [name for name in names if not (board.is_finished(name) or board.awaits_track(name))]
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


def _usual_tracks(board: Board, say: Callable[[str], None]) -> list[Track]:
    """The tracks that a newcomer joins by default, less any that have no results to join."""
    usual = [track for track in board.info.main_tracks if track.by_default]
    empty = [track for track in usual if not board.stored_methods(track)]
    if empty == usual:
        raise InputError(NONE_HELD)
    if empty:
        say(f"{on_empty_tracks(empty)} --track adds such a track, and fits rivals there.")
    return [track for track in usual if track not in empty]


def _available_datasets(
    board: Board, study: Study, tracks: list[Track], say: Callable[[str], None]
) -> list[Any]:
    """The datasets to run: those that are named, and those of suites and tracks that can be had.

    Of a track that has any results, only the datasets that have them are taken unasked.
    """
    datasets = []
    unavailable: dict[str, InputError] = {}
    for spec, by_itself in datasets_asked(board, study, tracks):
        if by_itself:
            datasets.append(spec)
        elif board.is_finished(spec) or board.awaits_track(spec):
            source = registry().create("datasets", spec)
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
    datasets = [spec for spec in study.datasets if isinstance(spec, str)]
    stale = stale_in(board, study)
    taking_part = entered(board, study)
    refitted = [label for label in stale if label in taking_part]
    left_out = [label for label in stale if label not in taking_part]
    if refitted:
        cost = _refit_time(board, datasets, refitted)
        yield (
            f"For want of stored results under today's defaults, the run fits {listed(refitted)}. "
            f"That takes {cost}, less what its folder already holds."
        )
    if left_out:
        cost = _refit_time(board, datasets, left_out)
        yield f"{on_left_out(left_out)} Together they take {cost}."


def _refit_time(board: Board, datasets: list[str], methods: list[str]) -> str:
    """How long the methods take to fit wherever they are stale, as in "about 3 CPU minutes".

    The estimate is the sum of their stored times, so it says if any are missing.
    """
    seconds = 0.0
    untimed: set[str] = set()
    for dataset in datasets:
        stale = set(board.stale_methods([dataset])).intersection(methods)
        records = [record for record in board.stored(dataset).values() if record.penalty in stale]
        repeats = board.info.track_of(dataset).repeats
        efforts = [record.measured.effort for record in records if record.repeat < repeats]
        seconds += sum(effort.seconds for effort in efforts if effort)
        untimed |= stale - {record.penalty for record in records}
    if not seconds:
        return "an unknown time"
    minutes = f"about {count(math.ceil(seconds / 60), 'CPU minute')}"
    return f"{minutes}, and more for fits that were never timed" if untimed else minutes
