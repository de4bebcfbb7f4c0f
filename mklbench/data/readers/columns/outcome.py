"""Which columns of --data hold the outcome, and the outcomes that take more than one."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import compress

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import events
from mklbench.data.option_style import OptionStyle
from mklbench.data.readers.columns.target import amounts, read_target, unlabelled
from mklbench.data.readers.joining.joined import Joined, column_in
from mklbench.data.readers.table import RawTable
from mklbench.data.source import Source
from mklbench.data.target_column import CodedTarget, several_target, survival_target

STYLE = OptionStyle.COMMAND_LINE


@dataclass(frozen=True)
class Outcome:
    """The positions of the outcome's columns in the file of --data."""

    targets: tuple[int, ...]
    event: int | None = None
    marked: tuple[str, ...] = ()  # the values that the user says are events
    declared: bool = False  # whether --categorical names the first target

    @classmethod
    def find(cls, lead: RawTable, source: Source) -> "Outcome":
        """Find the columns that --target and --event name. There may be no target yet."""
        targets = [j for spec in source.targets for j in _named(lead, spec)]
        if not targets and lead.target is not None:
            targets = [lead.target]
        outcome = cls(tuple(dict.fromkeys(targets)))
        _require_consistent(outcome, source)
        if not source.event:
            return outcome
        name, marked = source.event, ""
        if lead.find(name) is None:
            name, _, marked = name.partition("=")
        event = lead.require(name, "--event")
        if event in targets:
            raise InputError(f"{lead.names[event]!r} cannot be both --target and --event")
        return cls(outcome.targets, event, tuple(filter(None, marked.split(","))))

    @property
    def columns(self) -> tuple[int, ...]:
        """The targets' columns, and any event's."""
        return self.targets if self.event is None else (*self.targets, self.event)

    def labelled(self, sets: list[Joined]) -> list[Joined]:
        """Leave out the samples that have no target, or lack either their time or their event."""
        by_column = [
            [unlabelled(table, k, self.declared) for table, k in column_in(sets, ("", j))]
            for j in (self.targets if self._blank_is_censored(sets[0]) else self.columns)
        ]
        combined, fault = (
            (np.all, "no target") if self.event is None else (np.any, "no time or event")
        )
        return [
            part.without(combined(gaps, axis=0), fault) for part, gaps in zip(sets, zip(*by_column))
        ]

    def _blank_is_censored(self, train: Joined) -> bool:
        """Whether the event's column has one value, and is blank in the other rows with times.

        That is an error unless the user has named the value, since blank may also mean unknown.
        """
        if self.event is None:
            return False
        lead = train.tables[""]
        labels = set(compress(lead.labels(self.event), ~lead.gaps(self.targets[0])))
        if len(labels) != 2 or "" not in labels:
            return False
        if not self.marked:
            name, value = lead.names[self.event], max(labels)
            raise InputError(
                f"{name!r} holds only {value!r} and blanks. If {value!r} marks the events and a "
                f"blank means censored, give {STYLE.with_column('event', f'{name}={value}')}; "
                "otherwise fill the blanks in, or delete their rows"
            )
        return True

    def read(self, sets: list[Joined], source: Source) -> CodedTarget:
        """Read the outcome of all rows in `sets`."""
        if len(self.columns) == 1:
            target = read_target(column_in(sets, ("", self.targets[0])), self.declared, source)
        else:
            target = self._read_columns(sets)
        if target.kind.task == "regression" and not (source.task or source.exposure):
            _refuse_lone_time(sets[0], self.targets)
        return target

    def _read_columns(self, sets: list[Joined]) -> CodedTarget:
        """Read several targets, or a time and its event."""
        lead = sets[0].tables[""]
        names = [lead.names[j] for j in self.targets]
        values = np.column_stack([self._numbers(sets, j) for j in self.targets])
        if self.event is None:
            return several_target(values, names)
        labels = [
            label for table, k in column_in(sets, ("", self.event)) for label in table.labels(k)
        ]
        return survival_target(
            values[:, 0], names[0], labels, lead.names[self.event], self.marked, STYLE
        )

    def _numbers(self, sets: list[Joined], j: int) -> Array:
        """One of several targets, or the times."""
        lead = sets[0].tables[""]
        if self.event is None:
            return amounts(column_in(sets, ("", j)), "several targets must all be numbers")
        if lead.time(j) == "date":
            raise InputError(
                f"{lead.names[j]!r} holds dates; give --target the time since each row's start"
            )
        return amounts(column_in(sets, ("", j)), "with --event, --target is a time")


def _named(lead: RawTable, spec: str) -> list[int]:
    """The columns that one --target names: one, a list with commas, or all that fit a pattern."""
    if lead.find(spec) is None and "," in spec:
        return [j for part in spec.split(",") for j in _named(lead, part.strip())]
    if lead.find(spec) is None and "*" in spec:
        fitting = [j for j, name in enumerate(lead.names) if fnmatchcase(name, spec)]
        if fitting:
            return fitting
    return [lead.require(spec, "--target")]


def _require_consistent(outcome: Outcome, source: Source) -> None:
    """Refuse options that ask for two kinds of outcome at once."""
    is_several = len(outcome.targets) > 1
    if source.task == "survival" and not source.event:
        raise InputError("--task survival needs --event, the column that marks the events")
    if source.event and is_several:
        raise InputError("--event goes with one --target, which is the time")
    if source.event and (source.positive or source.task not in (None, "survival")):
        raise InputError("--event makes the task survival; give the event's value as COLUMN=VALUE")
    if is_several and (source.positive or source.task == "classification"):
        raise InputError("several targets must all be numbers; fit classes one target at a time")


def _refuse_lone_time(train: Joined, targets: tuple[int, ...]) -> None:
    """Stop at a target that is named like a time, if some column looks like its events."""
    names = [train.tables[""].names[j] for j in targets]
    time_name = next(filter(events.is_time_name, names), None)
    if time_name is None:
        return
    for view, table in train.tables.items():
        for j, name in enumerate(table.names):
            # Only the target's own table is judged by its values, since a view may be very wide.
            is_candidate = not table.is_sparse(j) and (not view or events.is_event_name(name))
            if not is_candidate or table.has_more_numbers(j, events.MOST_OUTCOMES):
                continue
            if events.looks_like_events(name, table.labels(j), time_name):
                raise events.refuse_lone_time(time_name, name, STYLE)
