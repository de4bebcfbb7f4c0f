"""The results that a leaderboard ships: one sheet for each dataset."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import JsonValue, ValidationError

from mklbench.core.errors import InputError
from mklbench.objective.problem import CONVERGED, Status
from mklbench.records.files import write_atomically
from mklbench.records.frozen import Frozen, Number
from mklbench.records.manifest import DatasetInfo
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


class Sheet(Frozen):
    version: int  # of the board's protocol
    protocol: dict[str, JsonValue]
    info: DatasetInfo  # with the hash of the data and the splits
    versions: dict[str, str]  # of the libraries that last added to it
    entries: tuple[Entry, ...]

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise InputError(f"{path} is damaged; restore it, or delete it") from None

    def write(self, path: Path) -> None:
        """An entry on each line, in a fixed order, so that a change shows in a diff."""
        entries = sorted(self.entries, key=lambda entry: (entry.penalty, entry.repeat))
        lines = ",\n".join(entry.model_dump_json(exclude_defaults=True) for entry in entries)
        head = self.model_dump_json(exclude={"entries"}).removesuffix("}")
        write_atomically(path, f'{head},"entries":[\n{lines}\n]}}\n')
