"""What a penalty may learn from before it is fitted, and what it makes of that."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mklbench.core.arrays import Array
from mklbench.data.targets import Task
from mklbench.kernels.spectra import Spectra
from mklbench.objective.problem import Problem

if TYPE_CHECKING:
    from mklbench.objective.penalty import Penalty


@dataclass(frozen=True, eq=False)
class Pilot:
    """A fit of another penalty."""

    spectra: Spectra
    v: Array
    unexplained: float  # its risk, as a share of the risk without kernels

    @property
    def rkhs(self) -> Array:
        """(M,) |f_m|_K"""
        return self.spectra.norms(self.v)

    @property
    def empirical(self) -> Array:
        """(M,) |f_m|_n"""
        return self.spectra.empirical_norms(self.v)


class Rows(ABC):
    """The rows that are about to be fitted, and no others. Each class against the rest has its
    own.
    """

    def __init__(self, problem: Problem) -> None:
        self.task: Task = problem.loss.task
        self.y, self.weights = problem.y, problem.weights  # (n,); classes are -1 and +1
        self.factors, self.spectra = problem.factors, problem.spectra  # K_m = F_m' F_m

    @abstractmethod
    def pilot(self, penalty: "Penalty | str", lam: float | None = None, loss: str = "") -> Pilot:
        """Without `lam` it is tuned, by cross-validation within these rows."""

    @abstractmethod
    def lam_max(self, penalty: "Penalty | str") -> float:
        """Where the penalty's path begins on these rows."""


@dataclass(frozen=True, eq=False)
class Adapted:
    """Fit `penalty`, of the components f_m / scales_m. A scale of 0 leaves its kernel out."""

    penalty: "Penalty"
    scales: Array | None = None  # (M,)
