"""The kind of study that ranks methods among a board's results, and fits only what it lacks."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import pandas as pd

from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.harness.execution.unit import Measurements, Unit
from mklbench.harness.planning.cases import PlannedCase
from mklbench.harness.planning.designs import RealData
from mklbench.harness.planning.planner import Trial
from mklbench.harness.planning.study import Study
from mklbench.output.report.sections import Section
from mklbench.output.terminal import Line, Shown
from mklbench.records.manifest import DatasetInfo, Manifest
from mklbench.records.record import Record
from mklbench.records.store import Store
from mklbench.studies.kind import Kind
from mklbench.studies.leaderboard import sentences, views
from mklbench.studies.leaderboard.board import Board, the_board
from mklbench.studies.leaderboard.standings import entrants, gathered


class BoardStudy(Kind):
    """The board's methods and any newcomers, under the board's protocol."""

    main = "comparison"
    has_board = True

    def settle(self, study: Study) -> Study:
        """Refuse what breaks the board's protocol, and add the board's methods to the study."""
        board = the_board()
        study = super().settle(study)
        require_protocol(board, study)
        own_labels = [spec[0] for spec in study.penalties if isinstance(spec, tuple)]
        for label in [*own_labels, *study.labelled]:
            if label in board.methods:
                raise InputError(f"the board has a method called {label}; choose another label")
        penalties = [*entered(board, study), *study.penalties]
        return study.but(penalties=penalties, repeats=board.repeats, may_skip=["all"])

    def trials(self, study: Study, planned: PlannedCase) -> list[Trial]:
        return [Trial("cv", Measurements.SCORES | Measurements.CPU_TIME)]

    def needed(
        self, study: Study, cases: Mapping[str, PlannedCase], units: list[Unit]
    ) -> list[Unit]:
        """The units that the board has no usable result for, and the reference's beside them."""
        board = the_board()
        done = set()
        for dataset, planned in cases.items():
            for record in usable(board, study, dataset, planned.info).values():
                if record.final or not study.refresh:  # a refresh tries the failures again
                    done.add(record.slot)
        wanted = {unit for unit in units if unit.slot not in done}
        return _with_reference(units, wanted, board.reference)

    def begin(self, store: Store, study: Study, manifest: Manifest) -> Manifest:
        """Copy the board's results into the folder too, so that its report outlasts the board."""
        board = the_board()
        copied = {
            dataset: usable(board, study, dataset, info)
            for dataset, info in manifest.datasets.items()
            if dataset in board.members
        }
        shown = [dataset for dataset, records in copied.items() if records]
        manifest = super().begin(store, study, manifest.but(board=board.describe(shown)))
        for dataset, records in copied.items():
            store.pack(dataset, records)
        return manifest

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        leaderboard = gathered(results)
        return {
            "results.csv": leaderboard.rows,
            "leaderboard.csv": leaderboard.table(),
            "duels.csv": leaderboard.duels(),
        }

    def answers(self, results: Results) -> Iterator[Answer]:
        return sentences.answers(gathered(results))

    def opening(self, results: Results) -> Iterator[Answer]:
        return sentences.opening(gathered(results))

    def sections(self, results: Results) -> Iterator[Section]:
        return views.sections(gathered(results))

    def focus(self, results: Results) -> list[str]:
        return entrants(results.manifest, gathered(results).board)

    def pages(self, results: Results) -> dict[str, str]:
        """A README.md for a repository's visitors, if the study fitted nothing of its own."""
        return {} if results.manifest.units else {"README.md": views.page(gathered(results))}

    def screen(self, results: Results) -> Iterator[Shown]:
        return views.screen(gathered(results))

    def screen_last(self, results: Results) -> Iterator[Shown]:
        for topic, sentence in self.opening(results):
            yield Line(sentence, "bold" if topic else "dim")


def require_protocol(board: Board, study: Study) -> None:
    """Refuse a setting under which the study's results would not compare with the board's."""
    fixed = dict(board.study.protocol)
    fixed.update(solvers=board.study.solvers, vary={}, sizes=None)
    del fixed["memory_limit"]  # the user's to choose
    # A study that leaves the repeats and the lam_rule unset gets the board's later.
    lam_rule = fixed.pop("lam_rule")
    if "repeats" in study.given:
        fixed["repeats"] = board.repeats
    if study.lam_rule:
        fixed["lam_rule"] = lam_rule
    for key, value in fixed.items():
        if getattr(study, key) != value:
            raise InputError(f"the leaderboard fixes `{key}`; `compare` takes other settings")


def finished_datasets(board: Board, study: Study) -> list[str]:
    """The study's datasets on which the board has run all of its stored methods."""
    names = [spec.spec if isinstance(spec, RealData) else spec for spec in study.datasets]
    return [name for name in names if isinstance(name, str) and board.is_finished(name)]


def entered(board: Board, study: Study) -> list[str]:
    """The labels of the board's methods that take part in a study.

    Fitting every stale method takes hours, so a stale one takes part only if it is the reference, a
    rival, or named by the study. A refresh takes only the reference and the named.
    """
    named = [*study.penalties, *(study.baselines or ())]
    if "all" in named:
        return list(board.methods)
    if study.refresh:
        return [label for label in board.methods if label in (board.reference, *named)]
    stale = board.stale_methods(finished_datasets(board, study))
    wanted = [board.reference, *board.rivals, *named]
    return [label for label in board.methods if label in wanted or label not in stale]


def usable(board: Board, study: Study, dataset: str, info: DatasetInfo) -> dict[str, Record]:
    """The board's units on a dataset that the study may reuse, by key.

    They are those that still hold. But a refresh keeps none from an earlier version of the board,
    since their times are relative to a reference method that has changed.
    """
    current = board.current(dataset, info)
    if current and study.refresh:
        is_earlier = board.manifest.provenance[dataset].board_version != board.version
        if is_earlier:
            return {}
    return current


def _with_reference(units: list[Unit], wanted: Collection[Unit], reference: str) -> list[Unit]:
    """The wanted units, with the reference method's unit first on every split that has any.

    Times are reported relative to the reference's, so it has to be timed in the same run.
    """
    by_split = defaultdict(list)
    for unit in units:
        by_split[unit.split].append(unit)
    chosen = []
    for on_split in by_split.values():
        if any(unit in wanted for unit in on_split):
            chosen += [unit for unit in on_split if unit.method == reference]
            chosen += [unit for unit in on_split if unit.method != reference and unit in wanted]
    return chosen
