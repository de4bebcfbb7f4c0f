"""The kind of study that ranks methods among a board's results, and fits only what it lacks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import pandas as pd

from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.core.settings import Named
from mklbench.harness.execution.unit import Measurements, Unit
from mklbench.harness.planning.cases import PlannedCase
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
        repeats = {label: board.info.track_of(label).repeats for label in _labels(study)}
        # A refresh must not store a skip, say for want of an extra, as a method's result.
        may_skip = [] if study.refresh else ["all"]
        return study.but(
            penalties=penalties, repeats=None, dataset_repeats=repeats, may_skip=may_skip
        )

    def trials(self, study: Study, planned: PlannedCase) -> list[Trial]:
        return [Trial("cv", Measurements.SCORES | Measurements.BRIER | Measurements.CPU_TIME)]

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
        units = [unit for unit in units if _is_on_its_track(board, study, unit)]
        wanted = {unit for unit in units if unit.slot not in done}
        return _with_reference(units, wanted, board.reference)

    def begin(self, store: Store, study: Study, manifest: Manifest) -> Manifest:
        """Copy the board's results into the folder too, so that its report outlasts the board."""
        board = the_board()
        copied = {
            dataset: usable(board, study, dataset, info)
            for dataset, info in manifest.datasets.items()
            if dataset in board.info.suite
        }
        shown = [dataset for dataset, records in copied.items() if records]
        manifest = super().begin(store, study, manifest.but(board=board.describe(shown)))
        for dataset, records in copied.items():
            store.pack(dataset, records)
        return manifest

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        leaderboard = gathered(results)
        tables = {
            "results.csv": leaderboard.rows,
            "leaderboard.csv": leaderboard.table(),
            "duels.csv": leaderboard.duels(),
        }
        if leaderboard.variants:
            tables["variants.csv"] = leaderboard.rows_of_variants
        return tables

    def answers(self, results: Results) -> Iterator[Answer]:
        return sentences.answers(gathered(results))

    def opening(self, results: Results) -> Iterator[Answer]:
        return sentences.opening(gathered(results))

    def sections(self, results: Results) -> Iterator[Section]:
        return iter(views.sections(gathered(results)))

    def focus(self, results: Results) -> list[str]:
        return entrants(results.manifest, gathered(results).board)

    def pages(self, results: Results) -> dict[str, str]:
        """A README.md for a repository's visitors, if the study fitted nothing of its own."""
        return {} if results.manifest.units else {"README.md": views.page(gathered(results))}

    def screen_early(self, results: Results) -> Iterable[Shown]:
        """The table of ranks, if nothing is fitted. A newcomer's run opens with the newcomer."""
        return views.glance(gathered(results)) if _only_shows_the_board(results) else ()

    def screen(self, results: Results) -> Iterator[Shown]:
        leaderboard = gathered(results)
        if not _only_shows_the_board(results):
            yield from views.on_entrants(leaderboard)
            yield from views.glance(leaderboard)
        yield from views.in_words(leaderboard)

    def screen_last(self, results: Results) -> Iterator[Shown]:
        track_names = {track.name for track in gathered(results).tracks}
        for topic, sentence in self.opening(results):
            words = f"{topic}: {sentence}" if topic in track_names else sentence
            style = "bold" if topic else "dim"
            yield Line(words, style)


def _only_shows_the_board(results: Results) -> bool:
    """Whether the study is a copy of stored results, and fits nothing of its own."""
    return not results.manifest.units and not results.manifest.study.penalties


def _is_on_its_track(board: Board, study: Study, unit: Unit) -> bool:
    """Whether the track of a unit's dataset has its split, and has its method or takes it in."""
    track = board.info.track_of(unit.dataset)
    is_entrant = unit.method not in board.methods or unit.method in (study.focus or ())
    return unit.repeat < track.repeats and (is_entrant or unit.method in track.methods)


def require_protocol(board: Board, study: Study) -> None:
    """Refuse a setting under which the study's results would not compare with the board's."""
    fixed = dict(board.study.protocol)
    fixed.update(solvers=board.study.solvers, vary={}, sizes=None)
    del fixed["memory_limit"]  # the user's to choose
    # A study that leaves the repeats and the lam_rule unset gets the board's later.
    lam_rule = fixed.pop("lam_rule")
    if study.repeats:  # as the study files of earlier versions have
        fixed["repeats"] = board.tracks[0].repeats
    if study.lam_rule:
        fixed["lam_rule"] = lam_rule
    for key, value in fixed.items():
        if getattr(study, key) != value:
            raise InputError(f"the leaderboard fixes `{key}`; `compare` takes other settings")


def _labels(study: Study) -> list[str]:
    """The labels of the study's datasets that go by a name."""
    names = [spec.spec if isinstance(spec, Named) else spec for spec in study.datasets]
    return [name for name in names if isinstance(name, str)]


def stale_in(board: Board, study: Study) -> list[str]:
    """The board's methods that lack results that hold on the study's datasets.

    A dataset that the board has yet to reach does not count, since every method is fitted there.
    But on a track that has no results at all, every method is stale.
    """
    labels = _labels(study)
    counted = [name for name in labels if board.is_finished(name) or board.awaits_track(name)]
    return board.stale_methods(counted)


def entered(board: Board, study: Study) -> list[str]:
    """The labels of the methods of the study's tracks that take part in it.

    Fitting every stale method takes hours, so a stale one takes part only if it is the reference, a
    rival, or named by the study. A refresh takes only the reference and the named.
    """
    labels = _labels(study)
    tracks = [board.info.track_of(label) for label in labels]
    if study.reads_files or len(labels) < len(study.datasets):  # the user's own data
        tracks.append(board.tracks[0])
    on_tracks = [label for label in board.methods if any(label in t.methods for t in tracks)]
    named = [*study.penalties, *(study.baselines or ())]
    if "all" in named:
        return on_tracks
    if study.refresh:
        return [label for label in on_tracks if label in (board.reference, *named)]
    stale = stale_in(board, study)
    wanted = [board.reference, *board.rivals, *named]
    return [label for label in on_tracks if label in wanted or label not in stale]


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
