"""Brings a board up to date: a study fits what it lacks, and each dataset is packed as it ends."""

import math
from collections.abc import Sequence

from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.harness.planning.study import Study
from mklbench.records.files import write_atomically
from mklbench.records.manifest import Manifest, Provenance
from mklbench.records.record import Record
from mklbench.studies.leaderboard import glance, views
from mklbench.studies.leaderboard.board import Board, the_board
from mklbench.studies.leaderboard.choosing import datasets_asked, tracks_named, with_variants
from mklbench.studies.leaderboard.kind import entered, usable
from mklbench.studies.leaderboard.placing import manifest_of_copy
from mklbench.studies.leaderboard.standings import Leaderboard
from mklbench.studies.leaderboard.units import abridged, timed_against
from mklbench.studies.runner import Runner


def refresh_study(study: Study, tracks: Sequence[str] = ()) -> Study:
    """The study that fits what is missing, stale or failed, by track and the cheapest first.

    If tracks, datasets or penalties are named, only those are refreshed.
    """
    board = the_board()
    if study.plugins or study.reads_files:
        raise InputError("--refresh writes the stored board, and takes no --plugin and no files")
    named = study.given.get("penalties") or board.methods
    for label in [*named, *(study.baselines or ())]:
        if label not in board.methods:
            raise unknown("method of the board", label, board.methods)
    if not (tracks or study.datasets):
        tracks = [glance.ALL]
    asked = datasets_asked(board, study, with_variants(board, tracks_named(board, tracks)))
    datasets = [label for label, _ in asked]
    for label in datasets:
        if label not in board.info.suite:
            choices = set(map(board.info.plain_name, board.info.suite))
            raise unknown("dataset of the board", str(label)[:40], choices)

    def order(label: str) -> tuple[int, float, str]:
        return board.tracks.index(board.info.suite[label]), _rough_cost(board, label), label

    study = study.but(refresh=True, penalties=named, datasets=sorted(datasets, key=order))
    return study.but(penalties=entered(board, study))


def refresh(study: Study, runner: Runner, tracks: Sequence[str] = ()) -> Results:
    """Run `refresh_study`, which resumes as any study does, and store its results in the board."""
    study = refresh_study(study, tracks)

    def store_dataset(results: Results) -> None:
        if results.manifest.units:
            (dataset,) = results.manifest.datasets
            _add_to_board(the_board(), study, dataset, results)
            runner.say(f"{dataset} is on the board.")

    results = runner.run(study, ended=store_dataset)
    store_glances(the_board())
    return results


def store_glances(board: Board) -> None:
    """Store the table that the command prints for each track, and for all together."""
    names = [glance.ALL, *(track.name for track in board.info.main_tracks)]
    tables = {name: computed_glance(board, name) for name in names}
    write_atomically(board.folder / glance.FILE, glance.to_json(tables))


def computed_glance(board: Board, name: str) -> str:
    """The terminal's table of a track, or of all together. It is empty if there are no results."""
    members = [dataset for track in tracks_named(board, [name]) for dataset in track.members]
    datasets = list(filter(board.is_finished, members))
    if not datasets:
        return ""
    stored = [record for dataset in datasets for record in board.stored(dataset).values()]
    manifest = manifest_of_copy(board, datasets)
    assert manifest.board
    leaderboard = Leaderboard.of(manifest, manifest.board, manifest.methods, stored, [])
    return views.as_text(views.glance(leaderboard))


def _rough_cost(board: Board, dataset: str) -> float:
    """A number that grows with a dataset's fitting time, or infinity if its size is unknown."""
    info = board.manifest.datasets.get(dataset)
    if info is None:
        return math.inf
    return info.target_type.n_outputs * info.rows * (info.rows + info.features)


def _add_to_board(board: Board, study: Study, dataset: str, results: Results) -> None:
    """Pack a dataset's new units into the board, beside the old ones that are still usable."""
    run = results.manifest
    info = run.datasets[dataset]
    records: dict[str, Record] = usable(board, study, dataset, info)
    fitted = [record for _, record in results.store.records(run.units)]
    for record in timed_against(board.reference, fitted):
        key = board.key(record.slot, info)
        # A final record stays, since the reference may have been fitted again only for its time.
        if key not in records or not records[key].final:
            records[key] = abridged(record)
    (board.folder / glance.FILE).unlink(missing_ok=True)
    board.store.pack(dataset, records)
    board.store.begin(_manifest_after(board, run, dataset))


def _manifest_after(board: Board, run: Manifest, dataset: str) -> Manifest:
    """The board's manifest, once a run's units on one dataset have been packed into it."""
    old = board.manifest
    latest = Provenance(board_version=board.version, protocol=run.protocol, versions=run.versions)
    provenance = old.provenance | {dataset: latest}
    # The names of a wide set's kernels would outweigh its results, and nothing shows them.
    infos = old.datasets | {dataset: run.datasets[dataset].but(kernels=())}
    methods = old.methods | run.methods
    names = [name for name in board.info.suite if name in infos]
    labels = [label for label in board.methods if label in methods]
    losses = {name: infos[name].loss for name in names}
    return old.but(
        protocol=run.protocol,
        datasets={name: infos[name] for name in names},
        methods={label: methods[label] for label in labels},
        metrics=old.metrics | run.metrics,
        versions=run.versions,
        study=board.study.but(datasets=names, penalties=labels, losses=losses).as_file(),
        units=[key for name in names for key in board.store.packed(name)],
        provenance={name: provenance[name] for name in names},
    )
