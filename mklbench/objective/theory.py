"""What a paper's schedule may depend on, and what it claims."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.targets import Task

Assumption = Literal["truth", "margin", "incoherence"]
ASSUMPTIONS: dict[Assumption, str] = {
    "truth": "a best function in the kernels' RKHS",
    "margin": "an excess risk that grows as the squared distance from the best function",
    "incoherence": "kernels that can be told apart",
}


@dataclass(frozen=True, eq=False)
class Regime:
    n: int
    M: int
    sparsity: int
    tau: float  # eigenvalues fall as l^(-1/tau); 0 for Gaussian and finite-rank kernels
    task: Task
    epsilon: float | Array  # Lv's epsilon(K): its order, or each kernel's from its spectrum
    unit: float  # the constant before a schedule, in the units of the loss's slope
    scale: float  # the size of f
    truth_norms: Array | None = None  # (M,) the true RKHS norms, where the design knows them
    radii: float | Array = 0.0  # each kernel's critical radius, from its eigenvalues on these rows
    loss: str = ""
    meets: tuple[Assumption, ...] = ()

    @property
    def log_M(self) -> float:
        return float(np.log(max(self.M, 2)))

    @property
    def oracle_rate(self) -> float:
        """s (epsilon(K)^2 + log(M)/n), with the kernels' real spectra."""
        return self.sparsity * (float(np.mean(np.square(self.radii))) + self.log_M / self.n)

    def unmet(self, loss: str, *needs: Assumption) -> str:
        """What a theorem for this loss, with these assumptions, needs and does not have here."""
        if self.loss != loss:
            return f"the {loss} loss"
        return "; ".join(ASSUMPTIONS[need] for need in needs if need not in self.meets)


@dataclass(frozen=True, eq=False)
class Theory:
    lam: float | Array
    parameters: dict[str, Any] = field(default_factory=dict)  # a user's own values win
    exponent: float | None = None  # the excess risk is claimed to be O(n^exponent)
    bound: float | None = None  # the whole bound up to a constant; slopes are held against it
    outside: str = ""  # what the theorem lacks here, if it claims nothing
