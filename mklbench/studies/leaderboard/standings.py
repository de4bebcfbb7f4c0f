"""A leaderboard as it stands in one study's folder: the board's results with the study's own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from mklbench.analysis.across import Duel
from mklbench.analysis.results import Results, once
from mklbench.data.targets import TARGET_TYPES
from mklbench.fitting.model_spec import DEFAULT_PENALTY
from mklbench.records.board import BoardInfo
from mklbench.records.manifest import DatasetInfo, Manifest, MethodInfo
from mklbench.records.record import Record, Slot
from mklbench.studies.leaderboard import early_boards
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.units import timed_against

RANKED_BY = ("rmse", "accuracy")  # the scores that published tables give
# results.csv opens with these columns, even where they are empty.
LEADING_COLUMNS = (
    "dataset",
    "penalty",
    "repeat",
    "status",
    "accuracy",
    "rmse",
    "n_selected",
    "support_f1",
    "gap",
    "seconds",
    "reference_seconds",
)
# The columns that are copied from a record's own row, apart from the scores.
RECORD_COLUMNS = (
    "repeat",
    "status",
    "reason",
    "n_test",
    "n_selected",
    "gap",
    "lam",
    "parameters",
    "seconds",
)


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """The results that a study ranks.

    `board` and the records call a method by its label. All else calls it by the name that is shown,
    and `names` maps the one to the other.
    """

    board: BoardInfo
    datasets: Mapping[str, DatasetInfo]  # those that were asked for
    methods: Mapping[str, MethodInfo]
    names: Mapping[str, str]  # by label
    stored: Mapping[Slot, Record]  # from the board
    fitted: Mapping[Slot, Record]  # by this study
    focus: tuple[str, ...]  # the methods to set against each rival
    shown: tuple[str, ...] = ()  # the methods to rank, if not all

    @property
    def reference(self) -> str:
        """The name of the method to whose time the others' are relative."""
        return self.names[self.board.reference]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The rows of results.csv.

        A dataset that lacks any unit is left out, so that all methods are ranked on the same ones.
        """
        records = {**self.stored, **self.fitted}
        repeats = range(self.board.repeats)
        rows = []
        for dataset in self.datasets:
            slots = [Slot(dataset, label, each, None) for label in self.names for each in repeats]
            if all(slot in records for slot in slots):
                rows += [self._row(records[slot]) for slot in slots]
        table = pd.DataFrame(rows)
        other_columns = [name for name in table.columns if name not in LEADING_COLUMNS]
        return table.reindex(columns=[*LEADING_COLUMNS, *other_columns])

    def _row(self, record: Record) -> dict[str, object]:
        """A record's row of results.csv."""
        cells = {"parameters": ""} | record.row()
        return {
            **{name: cells.get(name) for name in RECORD_COLUMNS},
            "reference_seconds": record.details.reference_seconds,
            **record.scores,
            "dataset": record.dataset,
            "penalty": self.names[record.penalty],
            "stored": record.slot not in self.fitted,
        }

    @cached_property
    def overall(self) -> Ranks:
        """The ranks on all datasets, by RMSE where there is one, and else by 1 - accuracy."""
        error = self.rows["rmse"].fillna(1 - self.rows["accuracy"])
        ranks = Ranks(self.rows.assign(error=error))
        return ranks.showing(self.shown) if self.shown else ranks

    @cached_property
    def by_task(self) -> dict[str, Ranks]:
        """The ranks on each kind of target that any dataset here has."""
        tasks = {
            task: self.overall.on([name for name, on in self.datasets.items() if on.task == task])
            for task in TARGET_TYPES
        }
        return {task: ranks for task, ranks in tasks.items() if ranks.datasets}

    @cached_property
    def by_part(self) -> dict[str, Ranks]:
        """The ranks on each of the board's parts that has any dataset here."""
        parts = {name: self.overall.on(datasets) for name, datasets in self.board.parts.items()}
        return {name: ranks for name, ranks in parts.items() if ranks.datasets}

    @cached_property
    def apart(self) -> dict[str, Ranks]:
        """The ranks on each part and each kind of target, unless it is all the datasets."""
        groups = self.by_part | self.by_task
        n_datasets = len(self.overall.datasets)
        return {name: ranks for name, ranks in groups.items() if len(ranks.datasets) < n_datasets}

    def table(self) -> pd.DataFrame:
        """The rows of leaderboard.csv."""
        if self.rows.empty:
            return pd.DataFrame(columns=["penalty", "mean_rank", "datasets"])
        in_parts = {
            f"mean_rank_{name.replace('-', '_')}": ranks.summary["mean_rank"]
            for name, ranks in self.by_part.items()
        }
        roles = pd.Series({name: method.role for name, method in self.methods.items()})
        return self.overall.summary.assign(**in_parts, role=roles).reset_index()

    def duels(self) -> pd.DataFrame:
        """The rows of duels.csv."""
        ranks = self.overall
        duels = [duel for method in ranks.methods for duel in ranks.against_all(method)]
        return pd.DataFrame(duels, columns=Duel._fields)


def entrants(manifest: Manifest, board: BoardInfo) -> list[str]:
    """The labels of a study's newcomers, and of the board's methods that it asked for."""
    asked = manifest.study.focus or ()
    return [label for label in manifest.methods if label in asked or label not in board.methods]


@once
def gathered(results: Results) -> Leaderboard:
    """Gather a study's own records, and the board's that its folder keeps, into one leaderboard."""
    if results.whole is not results:
        whole, shown = gathered(results.whole), tuple(results.methods)
        shown_focus = tuple(name for name in whole.focus if name in shown)
        return replace(whole, shown=shown, focus=shown_focus or shown[:1])
    manifest = results.manifest
    if manifest.board:
        board = manifest.board
        on_board = [dataset for dataset in manifest.datasets if dataset in board.suite]
        stored = [record for name in on_board for record in results.store.packed(name).values()]
    else:  # a folder of mklbench 0.2.0
        board = early_boards.board_info()
        stored = early_boards.stored_records(results.folder, manifest)
    fitted = [record for _, record in results.store.records(manifest.units)]

    names = dict(zip(manifest.methods, results.methods))
    focus = entrants(manifest, board)
    if not focus and DEFAULT_PENALTY in names:
        focus = [DEFAULT_PENALTY]
    return Leaderboard(
        board=board,
        datasets=manifest.datasets,
        methods=results.methods,
        names=names,
        stored={record.slot: record for record in stored},
        fitted={record.slot: record for record in timed_against(board.reference, fitted)},
        focus=tuple(names[label] for label in focus),
    )
