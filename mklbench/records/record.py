"""The result of one unit: one method on one split of one dataset."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from mklbench.fitting.methods.lesson import LamRule
from mklbench.objective.problem import CONVERGED, Status
from mklbench.records.columns import GROUPS, Measured
from mklbench.records.details import Details
from mklbench.records.frozen import Frozen, Number

FORMAT = 3  # of a stored record, and of the manifest that lists the records
Role = Literal["penalty", "baseline"]
ResultsTable = Literal["comparison", "curve"]  # fits on all training rows, or points on curves
Cell = str | int | float | bool
# The columns of results.csv before and after those that are measured.
LEADING = ("dataset", "penalty", "role", "repeat", "status")
TRAILING = ("lam_rule", "reason")


class Slot(NamedTuple):
    """The position of a unit in its study, which has one result in each."""

    dataset: str
    penalty: str  # any method's label
    repeat: int
    size: int | None  # the training rows of a point on a curve


class Record(Frozen):
    """All that is stored of a unit, apart from its predictions."""

    format: int = FORMAT
    dataset: str
    penalty: str
    role: Role
    repeat: int
    size: int | None = None
    lam_rule: LamRule | None = None
    status: Status
    reason: str = ""
    remarks: Mapping[str, str] = {}  # what a reader must know of the fit, by kind
    scores: Mapping[str, Number] = {}  # by metric
    measured: Measured = Measured()
    details: Details = Details()

    @property
    def slot(self) -> Slot:
        return Slot(self.dataset, self.penalty, self.repeat, self.size)

    @property
    def results_table(self) -> ResultsTable:
        return "comparison" if self.size is None else "curve"

    @property
    def converged(self) -> bool:
        return self.status in CONVERGED

    @property
    def final(self) -> bool:
        """Whether the unit is done for good: it converged or was skipped, and is not run again."""
        return self.converged or self.status == "skipped"

    def row(self) -> dict[str, Cell]:
        """The cells that it fills in results.csv, by column."""
        cells = {name: getattr(self, name) for name in (*LEADING, *TRAILING)}
        cells |= {"n_train": self.size, **self.scores}
        for name in GROUPS:
            group = getattr(self.measured, name)
            if group is not None:
                cells |= dict(group)
        return {name: cell for name, cell in cells.items() if cell is not None}
