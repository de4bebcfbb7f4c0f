"""Brings a board's sheets up to date. They are its only store, so it can be stopped at any time."""

from collections import Counter, defaultdict
from contextlib import closing

from mklbench.core.settings import unknown
from mklbench.harness.execution.job import Lost
from mklbench.harness.execution.worker import Worker
from mklbench.harness.planning.cases import Planned
from mklbench.harness.planning.plan import Plan
from mklbench.harness.planning.study import Study
from mklbench.records.board import Entry
from mklbench.records.manifest import DatasetInfo, Manifest
from mklbench.records.record import Record
from mklbench.records.sheet import Sheet
from mklbench.studies.kinds.leaderboard import Everything
from mklbench.studies.leaderboard.board import Board, Place
from mklbench.studies.runner import Runner


def refresh(board: Board, study: Study, runner: Runner, dry_run: bool = False) -> None:
    """Fit what is missing or stale, a dataset at a time and the cheapest first. Then try again
    what has failed. The study's datasets and penalties, if it gives any, narrow that.
    """
    methods = study.given.get("penalties") or board.methods
    for label in set(methods) - set(board.methods):
        raise unknown("method of the board", label, board.methods)
    plan = Plan(study.but(penalties=methods), Everything())
    for label in plan.cases.keys() - set(board.members):
        raise unknown("dataset of the board", label, board.members)
    manifest = plan.manifest()
    infos = manifest.datasets
    held = {label: _kept(board, label, planned) for label, planned in plan.cases.items()}
    splits = {label: board.splits_hash(planned) for label, planned in plan.cases.items()}
    units = sorted(plan.units, key=lambda unit: (_cost(infos[unit.dataset]), unit.dataset))
    stored = {u: held[u.dataset].get((u.method, u.repeat)) for u in units if u.method in methods}
    missing = {unit for unit, entry in stored.items() if not entry}
    failed = {u for u, e in stored.items() if e and e.status in ("failed", "unconverged")}
    runner.say(
        f"{len(missing):,} units of {len({unit.dataset for unit in missing})} datasets are missing "
        f"or stale in {board.folder}, and {len(failed):,} have failed."
    )
    if dry_run:
        return
    with closing(runner.executor(plan, len(missing | failed))) as executor:
        for wanted in (missing, failed):
            todo = Everything.with_reference(board, units, wanted)
            left, waiting = (
                Counter(unit.dataset for unit in todo),
                defaultdict[object, list[Record]](list),
            )
            references: dict[object, Record] = {}
            for unit, outcome in executor.run(Worker.run, todo, runner.unit_timeout):
                record = (
                    unit.record(plan.payload, "failed", outcome.reason)
                    if isinstance(outcome, Lost)
                    else outcome.record
                )
                if unit.method == board.reference:
                    references[unit.split] = record
                waiting[unit.split] += [record] * (unit in wanted)
                if reference := references.get(unit.split):
                    records = waiting.pop(unit.split)
                    _add(
                        board,
                        manifest,
                        splits[unit.dataset],
                        held[unit.dataset],
                        records,
                        reference,
                    )
                left[unit.dataset] -= 1
                if not left[unit.dataset]:
                    runner.say(f"{unit.dataset} is done.")


def _kept(board: Board, dataset: str, planned: Planned) -> dict[Place, Entry]:
    """Nothing of an earlier version, whose times are relative to a reference that has changed."""
    sheet = board.sheet(dataset)
    return board.held(dataset, planned) if sheet and sheet.version == board.version else {}


def _cost(info: DatasetInfo) -> float:
    """Roughly, to order the datasets."""
    outputs = len(info.classes) if len(info.classes) > 2 else 1
    return outputs * info.rows * (info.rows + info.features)


def _add(
    board: Board,
    manifest: Manifest,
    splits: str,
    held: dict[Place, Entry],
    records: list[Record],
    reference: Record,
) -> None:
    for record in records:
        held[record.penalty, record.repeat] = Entry.of(
            record, reference, board.stamps[record.penalty]
        )
    Sheet(
        version=board.version,
        protocol=manifest.protocol,
        info=manifest.datasets[reference.dataset],
        splits=splits,
        versions=manifest.versions,
        entries=tuple(held.values()),
    ).write(board.path(reference.dataset))
