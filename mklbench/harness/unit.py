"""The unit of work: one method on one split of one dataset."""

from dataclasses import dataclass
from typing import Any, Literal

from mklbench.data.dataset import Dataset
from mklbench.fitting.metrics import Metric
from mklbench.fitting.recipe import Recipe
from mklbench.harness.designs import Design
from mklbench.harness.study import LamRule, Protocol
from mklbench.objective.penalty import Baseline, Penalty
from mklbench.solvers.base import Solver

FORMAT = 1  # of a stored record, and of the manifest that lists the records
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Case:
    """A dataset with its kernels and loss."""

    source: Dataset | Design
    recipe: Recipe
    knows_support: bool


@dataclass(frozen=True, eq=False)
class Method:
    penalty: Penalty
    solvers: tuple[Solver, ...]
    origin: str
    named: bool  # asked for by name, so that it cannot be skipped

    @property
    def role(self) -> str:
        return "baseline" if isinstance(self.penalty, Baseline) else "penalty"


@dataclass(frozen=True, eq=False)
class Kit:
    """What each worker is sent once."""

    protocol: Protocol
    cases: dict[str, Case]
    methods: dict[str, Method]
    metrics: tuple[Metric, ...]


@dataclass(frozen=True, slots=True)
class Unit:
    key: str
    dataset: str
    method: str
    repeat: int
    part: Literal["comparison", "curve"]
    rule: LamRule
    size: int | None = None  # training rows, where they are not the dataset's own

    @property
    def split(self) -> tuple[str, int, int | None]:
        """Units that agree in this share their rows and factors."""
        return self.dataset, self.repeat, self.size

    def record(self, kit: Kit, status: str, reason: str = "") -> Record:
        method = kit.methods[self.method]
        row = {
            "dataset": self.dataset,
            "penalty": self.method,
            "role": method.role,
            "repeat": self.repeat,
            "status": status,
            "reason": reason,
            "lam_rule": self.rule,
            "n_train": self.size,
        }
        return {"format": FORMAT, "part": self.part, "row": row}
