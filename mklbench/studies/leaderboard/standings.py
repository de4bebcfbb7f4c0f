"""A leaderboard as it stands in one study's folder: the board's results with the study's own."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from mklbench.analysis.across import Duel
from mklbench.analysis.results import Results, once
from mklbench.data.targets import TARGET_TYPES
from mklbench.fitting.model_spec import DEFAULT_PENALTY
from mklbench.objective.problem import CONVERGED
from mklbench.records.board import BoardInfo, Track
from mklbench.records.manifest import DatasetInfo, Manifest, MethodInfo
from mklbench.records.record import Record, Slot
from mklbench.studies.leaderboard import early_boards
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.units import timed_against

UNMARKED = "unmarked"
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
    "track",
    "brier",
    "c_index",
    "decoys_kept",
)
# The columns that are copied from a record's own row, apart from the scores.
RECORD_COLUMNS = (
    "repeat",
    "status",
    "reason",
    "n_test",
    "n_selected",
    "decoys_kept",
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
    entrants: tuple[str, ...]  # the newcomers, and the board's methods that the study asked for
    focus: tuple[str, ...]  # the methods to set against each rival
    shown: tuple[str, ...] = ()  # the methods to rank, if not all

    @classmethod
    def of(
        cls,
        manifest: Manifest,
        board: BoardInfo,
        methods: Mapping[str, MethodInfo],
        stored: Iterable[Record],
        fitted: Iterable[Record],
    ) -> "Leaderboard":
        """Gather a study's records. `methods` are the manifest's, by the names to show."""
        names = dict(zip(manifest.methods, methods))
        entering = tuple(names[label] for label in entrants(manifest, board))
        by_default = (names[DEFAULT_PENALTY],) if DEFAULT_PENALTY in names else ()
        return cls(
            board=board,
            datasets=manifest.datasets,
            methods=methods,
            names=names,
            stored={record.slot: record for record in stored},
            fitted={record.slot: record for record in timed_against(board.reference, fitted)},
            entrants=entering,
            focus=entering or by_default,
        )

    @property
    def reference(self) -> str:
        """The name of the method to whose time the others' are relative."""
        return self.names[self.board.reference]

    @property
    def has_early_results(self) -> bool:
        """Whether any of the results shown were stored by the first release that had a board."""
        return early_boards.MADE_BY in self.board.made_by and bool(self.rows["stored"].any())

    @cached_property
    def _all_rows(self) -> pd.DataFrame:
        """A row for each unit, track by track.

        A dataset that lacks any unit is left out, so that all of a track's methods are ranked on
        the same ones.
        """
        records = {**self.stored, **self.fitted}
        present: defaultdict[str, set[str]] = defaultdict(set)  # labels, by dataset
        for slot in records:
            present[slot.dataset].add(slot.penalty)
        datasets_of: dict[Track, list[str]] = {}
        for dataset in self.datasets:
            datasets_of.setdefault(self.board.track_of(dataset), []).append(dataset)
        rows = []
        for track, datasets in datasets_of.items():
            labels = self._labels_on(track, set().union(*(present[name] for name in datasets)))
            for dataset in datasets:
                repeats = range(track.repeats)
                slots = [Slot(dataset, label, each, None) for label in labels for each in repeats]
                if all(slot in records for slot in slots):
                    rows += [self._row(records[slot]) | {"track": track.name} for slot in slots]
        table = pd.DataFrame(rows)
        other_columns = [name for name in table.columns if name not in LEADING_COLUMNS]
        return table.reindex(columns=[*LEADING_COLUMNS, *other_columns])

    def _labels_on(self, track: Track, present: set[str]) -> list[str]:
        """The labels of the entrants, and of the track's methods that are `present` on it."""
        return [
            label
            for label, name in self.names.items()
            if name in self.entrants or (label in track.methods and label in present)
        ]

    @cached_property
    def _is_of_variant(self) -> pd.Series:
        variants = [track.name for track in self.board.tracks if track.variant_of]
        return self._all_rows["track"].isin(variants)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The rows of results.csv."""
        return self._all_rows[~self._is_of_variant]

    @cached_property
    def rows_of_variants(self) -> pd.DataFrame:
        """The rows of variants.csv, which only check the verdicts."""
        return self._all_rows[self._is_of_variant]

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
    def without_brier(self) -> pd.DataFrame:
        """The rows of classifiers that have no Brier score. Their datasets go by accuracy."""
        rows = self._all_rows
        is_classifier = rows["status"].isin(CONVERGED) & rows["accuracy"].notna()
        return rows[is_classifier & rows["brier"].isna()]

    def _ranks(self, rows: pd.DataFrame) -> Ranks:
        """The ranks by the root of the Brier score, RMSE, 1 - C or, failing those, 1 - accuracy."""
        brier = rows["brier"].mask(rows["dataset"].isin(self.without_brier["dataset"]))
        error = brier.fillna(rows["rmse"]).fillna(1 - rows["c_index"]).fillna(1 - rows["accuracy"])
        sources = {dataset: self.board.source_of(dataset) for dataset in self.datasets}
        ranks = Ranks(
            rows.assign(error=error), sources, squared=set(rows["dataset"][brier.notna()])
        )
        return ranks.showing(self.shown) if self.shown else ranks

    def _by_track(self, rows: pd.DataFrame) -> dict[Track, Ranks]:
        """The ranks on each track that has any of these rows for a method that is shown."""
        found = {}
        for _, of_track in rows.groupby("track", sort=False):
            ranks = self._ranks(of_track)
            if ranks.datasets:
                found[self.board.track_of(ranks.datasets[0])] = ranks
        return found

    @cached_property
    def overall(self) -> Ranks:
        """The ranks on all tracks together."""
        return self._ranks(self.rows)

    @cached_property
    def tracks(self) -> dict[Track, Ranks]:
        """The ranks on each track that has any dataset here."""
        return self._by_track(self.rows)

    @cached_property
    def variants(self) -> dict[Track, Ranks]:
        """Likewise for the variants of those tracks."""
        return self._by_track(self.rows_of_variants)

    def by_task(self, ranks: Ranks) -> dict[str, Ranks]:
        """Those ranks on each kind of target that any of their datasets has."""
        tasks = {
            task: [name for name in ranks.datasets if self.datasets[name].task == task]
            for task in TARGET_TYPES
        }
        return {task: ranks.on(datasets) for task, datasets in tasks.items() if datasets}

    def unmarked(self, ranks: Ranks) -> Ranks:
        """Those ranks on the board's datasets that played no part in choosing the defaults."""
        return ranks.on([name for name in self.board.suite if not self.board.is_marked(name)])

    def apart(self, ranks: Ranks) -> dict[str, Ranks]:
        """Those ranks on each kind of target and on the unmarked datasets, unless that is all."""
        groups = self.by_task(ranks) | {UNMARKED: self.unmarked(ranks)}
        n_datasets = len(ranks.datasets)
        return {name: each for name, each in groups.items() if 0 < len(each.datasets) < n_datasets}

    def table(self) -> pd.DataFrame:
        """The rows of leaderboard.csv."""
        if self.rows.empty:
            return pd.DataFrame(columns=["penalty", "mean_rank", "datasets"])
        overall = self.overall
        groups = {track.name: ranks for track, ranks in self.tracks.items()}
        groups |= {UNMARKED: self.unmarked(overall), **self.by_task(overall)}
        in_groups = {
            f"mean_rank_{name.replace('-', '_')}": ranks.mean_ranks
            for name, ranks in groups.items()
            if ranks.datasets
        }
        roles = pd.Series({name: method.role for name, method in self.methods.items()})
        saved = overall.errors_saved(self.reference)
        return overall.summary.assign(error_saved=saved, **in_groups, role=roles).reset_index()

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
    return Leaderboard.of(manifest, board, results.methods, stored, fitted)
