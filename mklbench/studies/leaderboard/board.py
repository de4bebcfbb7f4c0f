"""What a leaderboard plugin is, and which of its stored results still hold.

A board's folder is a study whose units are *packed*, into one file for each dataset. As in any
study, a unit *holds* if it is stored under the key that it would get today. But a board's keys
leave the code out, since most edits change no result and a board takes hours. A test refits a
sample instead, and an edit that does change results raises `version` or a revision. The units that
no longer hold are *stale*: they are still shown, but never beside a new one.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from mklbench.core.errors import InputError
from mklbench.extension.registry import registry
from mklbench.fitting.methods.naming import make_learner, split_loss
from mklbench.harness.caching.fingerprint import digest
from mklbench.harness.planning.designs import Suite
from mklbench.harness.planning.study import Study, plain
from mklbench.objective.penalty import Penalty
from mklbench.records.board import BoardInfo, Question, Track
from mklbench.records.manifest import DatasetInfo, Manifest
from mklbench.records.record import Record, Slot
from mklbench.records.store import MANIFEST, Store

STAMP_LENGTH = 12  # hexadecimal digits


class Board(Suite):
    """Tracks of datasets, with the stored results of some methods on them.

    `mklbench leaderboard --refresh` fills its folder.

    Attributes
    ----------
    members : tuple of str
        The datasets that its name stands for in any other study.
    folder : pathlib.Path
        Where its results are stored.
    tracks : tuple of Track
        Its datasets, each kind with its methods and its number of splits.
    reference : str
        The method that is fitted beside any other, so that times from different runs compare.
        Every track has it.
    rivals : tuple of str
        The methods that are fitted again beside a newcomer, if their results are stale.
    alternatives : tuple of str
        The methods that do without the dictionary of kernels. The summary sets the best of these
        against the best of the others.
    version : int
        Raising it makes every result stale, except those of `kernel_free`.
    kernel_free : tuple of str
        The methods that use none of the kernels' defaults.
    revisions : dict of str to int
        By a method's name. Raising one makes that method's results stale.
    sources : dict of str to str
        By a dataset's name, another that has the same source. The two count once in a test.
    marked : tuple of str
        The datasets on which the defaults were chosen.
    questions : tuple of Question
        What its report answers.
    """

    default_of = ("leaderboard",)
    folder: ClassVar[Path]
    tracks: ClassVar[tuple[Track, ...]]
    reference: ClassVar[str]
    rivals: ClassVar[tuple[str, ...]] = ()
    alternatives: ClassVar[tuple[str, ...]] = ()
    version: ClassVar[int]
    kernel_free: ClassVar[tuple[str, ...]] = ()
    revisions: ClassVar[dict[str, int]] = {}
    sources: ClassVar[dict[str, str]] = {}
    marked: ClassVar[tuple[str, ...]] = ()
    questions: ClassVar[tuple[Question, ...]] = ()

    @cached_property
    def info(self) -> BoardInfo:
        """What it is, whatever its folder holds."""
        return BoardInfo(
            tracks=self.tracks,
            reference=self.reference,
            alternatives=self.alternatives,
            sources=self.sources,
            marked=self.marked,
            questions=self.questions,
        )

    @property
    def methods(self) -> tuple[str, ...]:
        """The labels of the methods of any track."""
        return self.info.methods

    @property
    def study(self) -> Study:
        """The settings that run its methods under its protocol."""
        return Study(kind=self.default_of[0], penalties=self.methods, lam_rule="cv")

    @cached_property
    def store(self) -> Store:
        """The store of its folder."""
        return Store(self.folder)

    @cached_property
    def manifest(self) -> Manifest:
        """The manifest of its folder, which lists nothing before the first refresh."""
        if (self.folder / MANIFEST).exists():
            return self.store.manifest()
        return Manifest(
            id="board",
            kind=self.study.kind,
            main="comparison",
            protocol=self.study.protocol.stored(),
            datasets={},
            methods={},
            metrics={},
            versions={},
            study=self.study.as_file(),
            units=(),
        )

    def stored_methods(self, track: Track) -> list[str]:
        """List a track's methods, less any that have not yet been fitted on it.

        Parameters
        ----------
        track : Track

        Returns
        -------
        list of str
            Labels. There are none until the track is first refreshed.
        """
        fitted = self._fitted_by_track.get(track.name, ())
        return [label for label in track.methods if label in fitted]

    def stored(self, dataset: str) -> Mapping[str, Record]:
        """Read its units on a dataset, whether or not they still hold.

        Parameters
        ----------
        dataset : str
            Any dataset's label.

        Returns
        -------
        mapping of str to Record
            By key. It is empty for a dataset that is not on the board.
        """
        if dataset in self.info.suite and dataset in self.manifest.datasets:
            return self.store.packed(dataset)
        return {}

    def is_finished(self, dataset: str) -> bool:
        """Say whether every stored method of its track has been run on every split of a dataset.

        Parameters
        ----------
        dataset : str
            Any dataset's label.

        Returns
        -------
        bool
            Stale results count too.
        """
        records = self.stored(dataset).values()
        methods = self.stored_methods(self.info.track_of(dataset))
        return bool(records) and not self._incomplete_methods(dataset, methods, records)

    def awaits_track(self, dataset: str) -> bool:
        """Say whether a dataset is on a track that has no stored results at all.

        Parameters
        ----------
        dataset : str
            Any dataset's label.

        Returns
        -------
        bool
        """
        track = self.info.suite.get(dataset)
        return track is not None and not self.stored_methods(track)

    def key(self, slot: Slot, info: DatasetInfo) -> str:
        """Compute the key that a unit gets under today's data, method settings and version.

        Parameters
        ----------
        slot : Slot
            The dataset, the method and the repeat.
        info : DatasetInfo
            The hashes of the dataset's splits, kernels and loss.

        Returns
        -------
        str
            The key under which the unit is stored, if it holds.
        """
        inputs = info.splits if slot.penalty in self.kernel_free else (info.setup, self.version)
        return digest(slot, self._stamps[slot.penalty], inputs)

    def current(self, dataset: str, info: DatasetInfo | None = None) -> dict[str, Record]:
        """Find the stored units on a dataset that still hold.

        Parameters
        ----------
        dataset : str
            Any dataset's label.
        info : DatasetInfo, optional
            The dataset as it is planned today. Without it, its data and kernels are taken to be
            those of the stored results, so that nothing need be loaded.

        Returns
        -------
        dict of str to Record
            By key.
        """
        stored = self.stored(dataset)
        if not stored or not self._has_todays_protocol(dataset):
            return {}
        info = info or self.manifest.datasets[dataset]
        slots = self._slots(dataset, self.info.track_of(dataset).methods)
        keys = [self.key(slot, info) for slot in slots]
        return {key: stored[key] for key in keys if key in stored}

    def stale_methods(self, datasets: Iterable[str]) -> list[str]:
        """List the methods that lack a result that holds, as far as is known without the data.

        Parameters
        ----------
        datasets : iterable of str
            The datasets to look at.

        Returns
        -------
        list of str
            Labels, in the board's order.
        """
        lacking: set[str] = set()
        for dataset in datasets:
            records = self.current(dataset).values()
            methods = self.info.track_of(dataset).methods
            lacking |= self._incomplete_methods(dataset, methods, records)
        return [label for label in self.methods if label in lacking]

    def describe(self, datasets: Iterable[str]) -> BoardInfo:
        """Describe the board for the manifest of a study that shows some of its results.

        Parameters
        ----------
        datasets : iterable of str
            The datasets whose stored results the study shows.

        Returns
        -------
        BoardInfo
        """
        made_by = {self.manifest.provenance[name].versions["mklbench"] for name in datasets}
        unfinished = [name for name in self.info.suite if not self.is_finished(name)]
        return self.info.but(unfinished=unfinished, made_by=sorted(made_by))

    @cached_property
    def _fitted_by_track(self) -> dict[str, set[str]]:
        """The labels of the methods that have any stored unit, by the track's name."""
        return {
            track.name: {
                record.penalty for name in track.members for record in self.stored(name).values()
            }
            for track in self.tracks
        }

    @cached_property
    def _stamps(self) -> dict[str, str]:
        """Each method's `_stamp`, by label."""
        return {label: self._stamp(label) for label in self.methods}

    def _stamp(self, label: str) -> str:
        """A hash of a method's parameters, its grid and its revision."""
        spec, loss = split_loss(label)
        learner = make_learner(spec)
        settings = [learner.name, plain(dict(learner))]
        if isinstance(learner, Penalty):
            settings += [plain(learner.grid), learner.depth, loss or ""]
        return digest(settings, self.revisions.get(learner.name, 0))[:STAMP_LENGTH]

    def _has_todays_protocol(self, dataset: str) -> bool:
        """Whether the dataset's results were made under today's protocol and number of splits.

        A setting that only one of the two protocols has is ignored.
        """
        repeats = {record.repeat for record in self.stored(dataset).values()}
        if len(repeats) != self.info.track_of(dataset).repeats:
            return False
        today = self.study.protocol.stored()
        then = self.manifest.provenance[dataset].protocol
        return all(today.get(name, value) == value for name, value in then.items())

    def _slots(self, dataset: str, methods: Iterable[str]) -> list[Slot]:
        """The slot of each of these methods on each repeat of a dataset."""
        repeats = range(self.info.track_of(dataset).repeats)
        return [Slot(dataset, label, repeat, None) for label in methods for repeat in repeats]

    def _incomplete_methods(
        self, dataset: str, methods: Iterable[str], records: Collection[Record]
    ) -> set[str]:
        """Those of `methods` that lack a record for some repeat of the dataset."""
        filled = {record.slot for record in records}
        return {slot.penalty for slot in self._slots(dataset, methods) if slot not in filled}


def the_board() -> Board:
    """The first registered board, which is the built-in one.

    Each call makes a new object, which reads the board's folder afresh.
    """
    for entries in registry().entries["datasets"].values():
        cls = entries[0].cls
        if issubclass(cls, Board):
            board: Board = cls()
            return board
    raise InputError("no leaderboard is registered; reinstall mklbench")
