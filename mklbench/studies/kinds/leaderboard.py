"""Newcomers among the stored results of a board. Only what the board lacks is fitted."""

import tomllib
from collections.abc import Collection, Iterator

import pandas as pd

from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results, once
from mklbench.core.errors import InputError
from mklbench.fitting.model_spec import DEFAULT_PENALTY
from mklbench.harness.execution.unit import Measurements, Unit
from mklbench.harness.planning.cases import Planned
from mklbench.harness.planning.designs import RealData
from mklbench.harness.planning.plan import Plan
from mklbench.harness.planning.planner import Planner, Trial
from mklbench.harness.planning.study import Study
from mklbench.output.report.sections import Section
from mklbench.output.terminal import Shown
from mklbench.records.board import Entry, Snapshot
from mklbench.records.sheet import Sheet
from mklbench.studies.kind import Kind
from mklbench.studies.leaderboard import early_boards, views
from mklbench.studies.leaderboard.board import Board, the_board
from mklbench.studies.leaderboard.standings import Leaderboard


class Everything(Planner):
    """The board's methods and the newcomers, under its protocol."""

    main = "comparison"

    def settle(self, study: Study) -> Study:
        board, study = the_board(), super().settle(study)
        require_protocol(board, study)
        labels = [spec[0] for spec in study.penalties if isinstance(spec, tuple)]
        for label in set(board.methods) & {*labels, *study.labelled}:
            raise InputError(f"the board has a method called {label}; choose another label")
        penalties = [*self.entered(board, study), *study.penalties]
        return study.but(penalties=penalties, repeats=board.repeats, may_skip=["all"])

    def entered(self, board: Board, study: Study) -> list[str]:
        """Those of the board's methods that take part."""
        return list(board.methods)

    def trials(self, study: Study, planned: Planned) -> list[Trial]:
        return [Trial("cv", Measurements.SCORES | Measurements.CPU_TIME)]

    @staticmethod
    def with_reference(board: Board, units: list[Unit], wanted: Collection[Unit]) -> list[Unit]:
        """The wanted ones, and before them on each split the reference, for its time here."""
        by_split: dict[object, list[Unit]] = {}
        for unit in sorted(units, key=lambda unit: unit.method != board.reference):
            if unit in wanted or unit.method == board.reference:
                by_split.setdefault(unit.split, []).append(unit)
        return [u for each in by_split.values() if any(u in wanted for u in each) for u in each]


def require_protocol(board: Board, study: Study) -> None:
    free = ("memory_limit", "lam_rule")
    fixed = {key: value for key, value in board.study.protocol if key not in free}
    fixed |= {"solvers": board.study.solvers, "vary": {}, "sizes": None}
    fixed |= {"repeats": board.repeats} if "repeats" in study.given else {}
    fixed |= {"lam_rule": board.study.lam_rule} if study.lam_rule else {}
    for key in (key for key, value in fixed.items() if getattr(study, key) != value):
        raise InputError(f"the leaderboard fixes `{key}`; `compare` takes other settings")


def finished_sheets(board: Board, study: Study) -> list[Sheet]:
    """Of those of the study's datasets that the board holds."""
    names = [spec.spec if isinstance(spec, RealData) else spec for spec in study.datasets]
    sheets = (board.finished(name) for name in names if isinstance(name, str))
    return [sheet for sheet in sheets if sheet]


class Placing(Everything, Kind):
    def entered(self, board: Board, study: Study) -> list[str]:
        """Fitting every stale method takes hours, so only the rivals and the named are."""
        named = [*study.penalties, *(study.baselines or ())]
        if "all" in named:
            return list(board.methods)
        stale = board.stale(finished_sheets(board, study))
        wanted = [board.reference, *board.rivals, *named]
        return [label for label in board.methods if label in wanted or label not in stale]

    def needed(self, planned: Planned, units: list[Unit]) -> list[Unit]:
        board = the_board()
        held = board.held(units[0].dataset, planned)
        wanted = {unit for unit in units if (unit.method, unit.repeat) not in held}
        return self.with_reference(board, units, wanted)

    def snapshot(self, plan: Plan) -> Snapshot:
        board = the_board()
        held = {name: board.held(name, planned).values() for name, planned in plan.cases.items()}
        return board.snapshot(held)

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        board = gathered(results)
        return {
            "results.csv": board.rows,
            "leaderboard.csv": board.table(),
            "duels.csv": board.duels(),
        }

    def answers(self, results: Results) -> Iterator[Answer]:
        return gathered(results).answers()

    def sections(self, results: Results) -> Iterator[Section]:
        return views.sections(gathered(results))

    def pages(self, results: Results) -> dict[str, str]:
        """The board without newcomers has a page for a repository's visitors."""
        return {} if results.manifest.units else {"README.md": views.page(gathered(results))}

    def screen(self, results: Results) -> Iterator[Shown]:
        return views.screen(gathered(results))


@once
def gathered(results: Results) -> Leaderboard:
    """The study's records, among the stored results that its folder keeps."""
    manifest = results.manifest
    board = manifest.board or early_boards.recovered(results.folder, manifest)
    names = dict(zip(manifest.methods, results.methods))
    records = {record.slot: record for _, record in results.store.records(manifest.units)}
    fitted: dict[str, dict[tuple[str, int], Entry]] = {label: {} for label in manifest.datasets}
    for slot, record in records.items():
        reference = records.get(slot._replace(penalty=board.reference))
        fitted[slot.dataset][slot.penalty, slot.repeat] = Entry.of(record, reference)
    asked = tomllib.loads(manifest.study).get("focus", ())
    focus = [label for label in names if label in asked or label not in board.methods]
    return Leaderboard(
        datasets=manifest.datasets,
        methods=results.methods,
        names=names,
        stored={
            label: {(entry.penalty, entry.repeat): entry for entry in board.entries[label]}
            for label in manifest.datasets
        },
        made_by=board.made_by,
        stale=tuple(names[label] for label in board.stale),
        left_out=tuple(label for label in board.methods if label not in names),
        fitted=fitted,
        repeats=board.repeats,
        suite=board.suite,
        unfinished=board.unfinished,
        parts=board.parts,
        marked=board.marked,
        reference=names[board.reference],
        focus=tuple(names[label] for label in focus or names.keys() & {DEFAULT_PENALTY}),
        questions=tuple(q for q in board.questions if names.keys() >= {q.rival, *q.methods}),
    )


KIND = Placing()
