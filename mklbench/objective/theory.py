"""What a paper's schedule may depend on, and what it claims."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Task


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

    @property
    def log_M(self) -> float:
        return float(np.log(max(self.M, 2)))


@dataclass(frozen=True, eq=False)
class Theory:
    lam: float | Array
    parameters: dict[str, Any] = field(default_factory=dict)  # a user's own values win
    exponent: float | None = None  # the excess risk is claimed to be O(n^exponent)
    bound: float | None = None  # the whole bound up to a constant, for sweeps of M and sparsity
