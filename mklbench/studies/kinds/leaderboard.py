"""Newcomers among the stored results of a board. Only what the board lacks is fitted."""

import tomllib
from collections.abc import Collection, Iterator

import pandas as pd

from mklbench.analysis.findings import Answer
from mklbench.analysis.leaderboard import Leaderboard
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.fitting.recipe import DEFAULT_PENALTY
from mklbench.harness.board import Board, the_board
from mklbench.harness.cases import Planned
from mklbench.harness.scheme import Scheme, Trial
from mklbench.harness.study import Study
from mklbench.harness.unit import Unit, Wants
from mklbench.output import board_views
from mklbench.output.sections import Section
from mklbench.output.terminal import Shown
from mklbench.records.board import Entry
from mklbench.studies.kind import Kind


class Everything(Scheme):
    """The board's methods and the newcomers, under its protocol."""

    main = "comparison"

    def settle(self, study: Study) -> Study:
        board, study = the_board(), super().settle(study)
        require_protocol(board, study)
        labels = [spec[0] for spec in study.penalties if isinstance(spec, tuple)]
        for label in set(board.methods) & {*labels, *study.labelled}:
            raise InputError(f"the board has a method called {label}; choose another label")
        return study.but(
            penalties=[*board.methods, *study.penalties], repeats=board.repeats, may_skip=["all"]
        )

    def trials(self, study: Study, planned: Planned) -> list[Trial]:
        return [Trial("cv", Wants.SCORES | Wants.CPU_TIME)]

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


class Placing(Everything, Kind):
    def needed(self, planned: Planned, units: list[Unit]) -> list[Unit]:
        board = the_board()
        held = board.held(units[0].dataset, planned.info)
        wanted = {unit for unit in units if (unit.method, unit.repeat) not in held}
        return self.with_reference(board, units, wanted)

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
        return board_views.sections(gathered(results))

    def screen(self, results: Results) -> Iterator[Shown]:
        return board_views.screen(gathered(results))


def gathered(results: Results) -> Leaderboard:
    """The study's records, among those of the board that still hold."""
    board, manifest = the_board(), results.manifest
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
        stored={label: board.held(label, info) for label, info in manifest.datasets.items()},
        fitted=fitted,
        repeats=board.repeats,
        suite=board.members,
        unfinished=tuple(label for label in board.members if not board.finished(label)),
        parts=board.parts,
        marked=board.marked,
        reference=names[board.reference],
        focus=tuple(names[label] for label in focus or names.keys() & {DEFAULT_PENALTY}),
        questions=tuple(q for q in board.questions if names.keys() >= {q.rival, *q.methods}),
    )


KIND = Placing()
