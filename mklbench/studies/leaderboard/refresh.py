"""Brings a board up to date: a study fits what it lacks, and each dataset is packed as it ends."""

import math

from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.harness.planning.sources import with_datasets
from mklbench.harness.planning.study import Study, plain
from mklbench.records.manifest import Manifest, Provenance
from mklbench.records.record import Record
from mklbench.studies.leaderboard.board import Board, the_board
from mklbench.studies.leaderboard.kind import usable
from mklbench.studies.leaderboard.units import abridged, timed_against
from mklbench.studies.runner import Runner


def refresh_study(study: Study) -> Study:
    """The study that fits what is missing, stale or failed, the cheapest dataset first.

    If `study` names datasets or penalties, only those are refreshed.
    """
    board = the_board()
    if study.plugins or study.reads_files:
        raise InputError("--refresh writes the stored board, and takes no --plugin and no files")
    methods = study.given.get("penalties") or board.methods
    for label in [*methods, *(study.baselines or ())]:
        if label not in board.methods:
            raise unknown("method of the board", label, board.methods)
    datasets = plain(with_datasets(study).datasets)
    for label in datasets:
        if label not in board.members:
            raise unknown("dataset of the board", label, board.members)
    datasets.sort(key=lambda label: (_rough_cost(board, label), label))
    return study.but(refresh=True, penalties=methods, datasets=datasets)


def refresh(study: Study, runner: Runner) -> Results:
    """Run `refresh_study`, which resumes as any study does, and store its results in the board."""
    study = refresh_study(study)

    def store_dataset(results: Results) -> None:
        if results.manifest.units:
            (dataset,) = results.manifest.datasets
            _add_to_board(the_board(), study, dataset, results)
            runner.say(f"{dataset} is on the board.")

    return runner.run(study, ended=store_dataset)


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
    board.store.pack(dataset, records)
    board.store.begin(_manifest_after(board, run, dataset))


def _manifest_after(board: Board, run: Manifest, dataset: str) -> Manifest:
    """The board's manifest, once a run's units on one dataset have been packed into it."""
    old = board.manifest
    latest = Provenance(board_version=board.version, protocol=run.protocol, versions=run.versions)
    provenance = old.provenance | {dataset: latest}
    infos = old.datasets | run.datasets
    methods = old.methods | run.methods
    names = [name for name in board.members if name in infos]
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
