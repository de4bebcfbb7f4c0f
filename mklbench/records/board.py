"""A leaderboard's stored results, and the copy of them that a study keeps."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from mklbench.objective.problem import CONVERGED, Status
from mklbench.records.frozen import Frozen, Number
from mklbench.records.record import Record


class Question(NamedTuple):
    """What a board's report answers, by tests across datasets."""

    title: str
    rival: str
    methods: tuple[str, ...] = ()  # by default every other penalty
    datasets: tuple[str, ...] = ()  # by default all


class Entry(Frozen):
    """What a ranking needs of a unit."""

    penalty: str
    repeat: int
    stamp: str = ""  # a hash of the method's parameters
    status: Status
    reason: str = ""
    scores: Mapping[str, Number] = {}
    n_test: int | None = None
    n_selected: int | None = None
    gap: Number | None = None
    lam: Number | None = None
    parameters: str = ""
    seconds: Number | None = None  # of CPU
    reference_seconds: Number | None = None  # the reference method's, on this split in that run

    @classmethod
    def of(cls, record: Record, reference: Record | None, stamp: str = "") -> Self:
        cells = {key: cell for key, cell in record.row().items() if key in cls.model_fields}
        effort = reference.measured.effort if reference else None
        return cls.model_validate(
            cells
            | {"stamp": stamp, "scores": record.scores}
            | {"reference_seconds": effort.seconds if effort else None}
        )

    @property
    def converged(self) -> bool:
        return self.status in CONVERGED

    def agrees(self, other: "Entry") -> bool:
        """With another fit of the same unit, as closely as a solver's tolerance lets two agree."""
        if not (self.converged and other.converged):
            return self.converged == other.converged
        slack = {
            "accuracy": 1.5 / (self.n_test or 1),
            "auc": 0.005,
            "rmse": 0.002 * self.scores.get("rmse", 0),
        }
        shared = slack.keys() & self.scores.keys() & other.scores.keys()
        return not any(abs(self.scores[key] - other.scores[key]) > slack[key] for key in shared)


class Snapshot(Frozen):
    """All that a study's report needs of the board, as it stood when the study was run."""

    methods: tuple[str, ...]  # the board's own, whether or not the study has them
    reference: str
    repeats: int
    suite: tuple[str, ...]
    parts: dict[str, tuple[str, ...]]
    marked: tuple[str, ...]
    questions: tuple[Question, ...]
    unfinished: tuple[str, ...] = ()  # the datasets of the suite that the board did not hold
    entries: dict[str, tuple[Entry, ...]] = {}  # by dataset
    made_by: tuple[str, ...] = ()  # the versions of mklbench that made the entries
    stale: tuple[str, ...] = ()  # the methods whose entries were made under earlier defaults
