"""What a leaderboard plugin is, and which of its stored results still hold.

A result is known by what it was asked: the data, the splits, the protocol and the method's
parameters. The code is left out, since most edits change no result and a board takes hours. A test
refits a sample instead, and an edit that does change results raises `version` or a `revision`.
"""

from functools import cached_property
from pathlib import Path
from typing import ClassVar

from mklbench.core.errors import InputError
from mklbench.extension.registry import registry
from mklbench.harness.designs import Suite
from mklbench.harness.entrants import create
from mklbench.harness.fingerprint import digest
from mklbench.harness.study import Study, plain
from mklbench.objective.penalty import Penalty
from mklbench.records.board import Entry, Question, Sheet
from mklbench.records.manifest import DatasetInfo

Place = tuple[str, int]  # a method and a repeat


class Board(Suite):
    """Datasets, and the stored results of some methods on them."""

    default_of = ("leaderboard",)
    folder: ClassVar[Path]  # of the sheets
    version: ClassVar[int]  # raising it makes every result stale
    revisions: ClassVar[dict[str, int]] = {}  # by name; raising one makes that method's stale
    methods: ClassVar[tuple[str, ...]]
    reference: ClassVar[str]  # the method that is fitted beside any other, to compare their times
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
        thing = create(spec)
        settings = [thing.name, plain(dict(thing))]
        if isinstance(thing, Penalty):
            settings += [plain(thing.grid), thing.depth, loss]
        return digest(settings, self.revisions.get(thing.name, 0))[:12]

    @property
    def places(self) -> set[Place]:
        return {(label, repeat) for label in self.methods for repeat in range(self.repeats)}

    def path(self, dataset: str) -> Path:
        return self.folder / f"{dataset}.json"

    def sheet(self, dataset: str) -> Sheet | None:
        return Sheet.read(self.path(dataset)) if dataset in self.members else None

    def finished(self, dataset: str) -> Sheet | None:
        """Its sheet, if every unit has been run, whether or not the results still hold."""
        sheet = self.sheet(dataset)
        run = {(entry.penalty, entry.repeat) for entry in sheet.entries} if sheet else set()
        return sheet if run >= self.places else None

    def held(self, dataset: str, info: DatasetInfo) -> dict[Place, Entry]:
        """The stored results that hold for the dataset as `info` describes it."""
        sheet, protocol = self.sheet(dataset), self.study.protocol.stored()
        if not sheet or (sheet.version, sheet.info.setup) != (self.version, info.setup):
            return {}
        # A setting that is newer than the sheet is at its default, which the test of refits covers.
        if any(protocol.get(key, value) != value for key, value in sheet.protocol.items()):
            return {}
        return {
            (entry.penalty, entry.repeat): entry
            for entry in sheet.entries
            if entry.stamp == self.stamps.get(entry.penalty) and entry.repeat < self.repeats
        }


def the_board() -> Board:
    """The first that is registered, which is the built-in one."""
    for entries in registry().entries["datasets"].values():
        if issubclass(cls := entries[0].cls, Board):
            board: Board = cls()
            return board
    raise InputError("no leaderboard is registered; reinstall mklbench")
