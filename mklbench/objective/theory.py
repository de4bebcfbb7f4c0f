"""A paper's schedule for lam and its claimed rate, and the quantities that they depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.targets import Task

# What a theorem may assume of the data, and how a report words it.
Assumption = Literal["truth", "margin", "incoherence"]
ASSUMPTIONS: dict[Assumption, str] = {
    "truth": "a best function in the kernels' RKHS",
    "margin": "an excess risk that grows as the squared distance from the best function",
    "incoherence": "kernels that can be told apart",
}


@dataclass(frozen=True, eq=False)
class Regime:
    """The sizes and constants of one synthetic problem, which `Penalty.theory` is given.

    Attributes
    ----------
    n, M : int
        The numbers of training rows and of kernels.
    sparsity : int
        The number of kernels in the true function.
    tau : float
        The l-th eigenvalue falls as l^(-1/tau). It is 0 for Gaussian and finite-rank kernels.
    task : str
        "classification" or "regression".
    epsilon : float or ndarray of shape (M,)
        The epsilon(K) of Lv et al.: its order, or each kernel's from its spectrum.
    unit : float
        The constant that multiplies a schedule, in the units of the loss's slope.
    scale : float
        The size of f.
    truth_norms : ndarray of shape (M,) or None
        The true RKHS norms, where the design knows them.
    radii : float or ndarray of shape (M,)
        Each kernel's critical radius, from its eigenvalues on these rows.
    loss : str
        The name of the loss.
    meets : tuple of Assumption
        The assumptions that hold here.
    constants : mapping of str to float
        The schedule's free constants, which `constant` reads.
    """

    n: int
    M: int
    sparsity: int
    tau: float
    task: Task
    epsilon: float | Array
    unit: float
    scale: float
    truth_norms: Array | None = None
    radii: float | Array = 0.0
    loss: str = ""
    meets: tuple[Assumption, ...] = ()
    constants: Mapping[str, float] = field(default_factory=dict)

    def constant(self, name: str) -> float:
        """Give the value of a constant that `Theory.free` declares.

        Parameters
        ----------
        name : str
            Its key there.

        Returns
        -------
        float
            The calibrated value, or the user's. Without either it is 1.
        """
        return self.constants.get(name, 1.0)

    @property
    def log_M(self) -> float:
        """The logarithm of M, or of 2 for a single kernel, so that no schedule is 0."""
        return float(np.log(max(self.M, 2)))

    @property
    def oracle_rate(self) -> float:
        """The rate sparsity * (epsilon(K)^2 + log(M) / n), with the kernels' real spectra."""
        return self.sparsity * (float(np.mean(np.square(self.radii))) + self.log_M / self.n)

    def unmet(self, loss: str, *needs: Assumption) -> str:
        """Say what a theorem needs and does not have here.

        Parameters
        ----------
        loss : str
            The name of the theorem's loss.
        *needs : {"truth", "margin", "incoherence"}
            Its assumptions.

        Returns
        -------
        str
            The words for `Theory.outside`, which are empty if the theorem applies.
        """
        if self.loss != loss:
            return f"the {loss} loss"
        return "; ".join(ASSUMPTIONS[need] for need in needs if need not in self.meets)


@dataclass(frozen=True, eq=False)
class Theory:
    """What a paper prescribes and claims for one `Regime`.

    Parameters
    ----------
    lam : float or ndarray of shape (M,)
        The prescribed lam.
    parameters : dict, optional
        The prescribed parameters of the penalty. A user's own values win.
    exponent : float, optional
        The excess risk is claimed to be O(n^exponent). Slopes in n are held against it.
    bound : float, optional
        The whole claimed bound, up to a constant. Slopes along any other axis are held against it.
    outside : str, optional
        What the theorem lacks here, from `Regime.unmet`. If it is not empty, nothing is claimed.
    free : dict of str to sequence of float, optional
        The constants that the paper leaves open, apart from the one before lam, each with the
        values that calibration tries. `Regime.constant` gives the one in use.
    """

    lam: float | Array
    parameters: dict[str, Any] = field(default_factory=dict)
    exponent: float | None = None
    bound: float | None = None
    outside: str = ""
    free: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @property
    def claims(self) -> bool:
        """Whether it claims a rate here."""
        has_rate = self.exponent is not None or self.bound is not None
        return has_rate and not self.outside
