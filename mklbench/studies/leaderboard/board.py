"""What a leaderboard plugin is, and which of its stored results still hold.

A result is known by what it was asked: the data, the splits, the protocol and the method's
parameters. The code is left out, since most edits change no result and a board takes hours. A test
refits a sample instead, and an edit that does change results raises `version` or a `revision`.
The results that no longer hold are stale: they are still shown, but never beside a new one.
"""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.extension.registry import registry
from mklbench.fitting.methods.naming import make_learner
from mklbench.harness.caching.fingerprint import digest
from mklbench.harness.planning.cases import Planned
from mklbench.harness.planning.designs import Suite
from mklbench.harness.planning.study import Study, plain
from mklbench.objective.penalty import Penalty
from mklbench.records.board import Entry, Question, Snapshot
from mklbench.records.sheet import Sheet

Place = tuple[str, int]  # a method and a repeat


class Board(Suite):
    """Datasets, and the stored results of some methods on them."""

    default_of = ("leaderboard",)
    folder: ClassVar[Path]  # of the sheets
    version: ClassVar[int]  # raising it makes every result stale, but for those of `kernel_free`
    kernel_free: ClassVar[tuple[str, ...]] = ()  # methods that use none of the kernels' defaults
    revisions: ClassVar[dict[str, int]] = {}  # by name; raising one makes that method's stale
    methods: ClassVar[tuple[str, ...]]
    reference: ClassVar[str]  # the method that is fitted beside any other, to compare their times
    rivals: ClassVar[tuple[str, ...]] = ()  # fitted again beside a newcomer, if they are stale
    repeats: ClassVar[int] = 5
    parts: ClassVar[dict[str, tuple[str, ...]]] = {}  # datasets that are ranked apart too
    marked: ClassVar[tuple[str, ...]] = ()  # those on which the defaults were chosen
    questions: ClassVar[tuple[Question, ...]] = ()

    @property
    def study(self) -> Study:
        """Of its own methods, under its protocol."""
        return Study(
            kind=self.default_of[0], penalties=self.methods, repeats=self.repeats, lam_rule="cv"
        )

    @cached_property
    def stamps(self) -> dict[str, str]:
        return {label: self._stamp(label) for label in self.methods}

    def _stamp(self, label: str) -> str:
        spec, _, loss = label.partition("@")
        thing = make_learner(spec)
        settings = [thing.name, plain(dict(thing))]
        if isinstance(thing, Penalty):
            settings += [plain(thing.grid), thing.depth, loss]
        return digest(settings, self.revisions.get(thing.name, 0))[:12]

    def places(self, methods: Collection[str]) -> set[Place]:
        """The units of these methods on one dataset."""
        return {(label, repeat) for label in methods for repeat in range(self.repeats)}

    def path(self, dataset: str) -> Path:
        return self.folder / f"{dataset}.json"

    def sheet(self, dataset: str) -> Sheet | None:
        return Sheet.read(self.path(dataset)) if dataset in self.members else None

    @cached_property
    def stored_methods(self) -> tuple[str, ...]:
        """Its methods, less any that have been added and not yet fitted anywhere."""
        sheets = filter(None, map(self.sheet, self.members))
        stored = {entry.penalty for sheet in sheets for entry in sheet.entries}
        return tuple(label for label in self.methods if label in stored)

    def finished(self, dataset: str) -> Sheet | None:
        """Its sheet, if every unit has been run, whether or not the results still hold."""
        sheet = self.sheet(dataset)
        run = {(entry.penalty, entry.repeat) for entry in sheet.entries} if sheet else set()
        return sheet if run >= self.places(self.stored_methods) else None

    def stale(self, sheets: Collection[Sheet]) -> list[str]:
        """The methods that lack a result under today's defaults in any of these sheets."""
        lacking: set[Place] = set()
        for sheet in sheets:
            lacking |= self.places(self.methods) - self._current(sheet).keys()
        labels = {label for label, _ in lacking}
        return [label for label in self.methods if label in labels]

    def held(self, dataset: str, planned: Planned) -> dict[Place, Entry]:
        """The stored results that hold for the dataset as it is planned today."""
        sheet = self.sheet(dataset)
        if sheet is None:
            return {}
        current = self._current(sheet)
        if sheet.info.setup == planned.info.setup:
            return current
        if sheet.splits == self.splits_hash(planned):  # only the kernels or the loss differ
            return {place: e for place, e in current.items() if e.penalty in self.kernel_free}
        return {}

    def _current(self, sheet: Sheet) -> dict[Place, Entry]:
        """The entries that hold, as far as can be told without loading the data."""
        protocol = self.study.protocol.stored()
        # A setting that is newer than the sheet is at its default, which the test of refits covers.
        if any(protocol.get(key, value) != value for key, value in sheet.protocol.items()):
            return {}
        methods = self.methods if sheet.version == self.version else self.kernel_free
        return {
            (entry.penalty, entry.repeat): entry
            for entry in sheet.entries
            if entry.penalty in methods
            and entry.stamp == self.stamps[entry.penalty]
            and entry.repeat < self.repeats
        }

    def splits_hash(self, planned: Planned) -> str:
        """Of the data, and the test rows of each repeat."""
        data, test_rows = planned.case.source, []
        if isinstance(data, Dataset):
            for seed in planned.case.seeds:
                test_rows.append(splits.holdout(data, self.study.test_size, seed)[1].tolist())
        return digest(planned.info.hash, test_rows)

    def snapshot(self, entries: Mapping[str, Collection[Entry]]) -> Snapshot:
        """For the folder of a study that shows these stored results, which are by dataset."""
        sheets = [self.sheet(dataset) for dataset, shown in entries.items() if shown]
        return Snapshot(
            methods=self.methods,
            reference=self.reference,
            repeats=self.repeats,
            suite=self.members,
            parts=self.parts,
            marked=self.marked,
            questions=self.questions,
            unfinished=tuple(name for name in self.members if not self.finished(name)),
            entries={dataset: tuple(shown) for dataset, shown in entries.items()},
            made_by=tuple(sorted({sheet.versions["mklbench"] for sheet in sheets if sheet})),
        )


def the_board() -> Board:
    """The first that is registered, which is the built-in one."""
    for entries in registry().entries["datasets"].values():
        if issubclass(cls := entries[0].cls, Board):
            board: Board = cls()
            return board
    raise InputError("no leaderboard is registered; reinstall mklbench")
