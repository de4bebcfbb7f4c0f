"""Lp-MKL, which runs from a sparse choice of kernels at p = 1 to their plain sum at p = 2."""

import cvxpy as cp
import numpy as np
from pydantic import Field

from mklbench import Components, Expression, Penalty, Regime, Spectra, Terms, Theory, hookimpl
from mklbench_penalties.squared_norm import SquaredNorm, p_norm


class Lp(Penalty):
    """(sum_m |f_m|_K^p)^(2/p)"""

    name = "lp"
    display_name = "Lp-MKL"
    colour = "#D55E00"
    source = (
        "Suzuki, Fast Learning Rate of lp-MKL and its Minimax Optimality, eq. 1; "
        "Kloft et al. 2011, whose norm on the kernel weights is p/(2-p)"
    )
    grid = {"p": (1.0, 4 / 3, 2.0)}

    p: float = Field(default=4 / 3, ge=1)

    def formula(self, f: Components) -> Expression:
        return cp.square(cp.pnorm(f.rkhs, self.p))

    def regulariser(self, spectra: Spectra) -> Terms:
        if self.p == 2:
            return Terms(spectra, ridge=1)
        return Terms(spectra, coupling=SquaredNorm(self.p))

    def kernel_weights(self, norms: np.ndarray) -> np.ndarray | None:
        """The weights of Suzuki's eq. 2, which holds for p <= 2."""
        if self.p > 2 or not norms.any():
            return None
        return np.asarray((norms / p_norm(norms, self.p)) ** (2 - self.p))

    def theory(self, regime: Regime) -> Theory:
        """Suzuki's schedule, and the three terms of the bound in eq. 9."""
        n, M, p = regime.n, regime.M, self.p
        s = regime.tau  # Suzuki's name for the decay of the eigenvalues
        R = 1.0 if regime.truth_norms is None else p_norm(regime.truth_norms, p)  # the truth's size

        rate = n ** (-1 / (1 + s)) * M ** (1 - 2 * s / (p * (1 + s)))
        power = 2 * s * (3 - s) / (1 + s) ** 2
        first = rate * R ** (2 * s / (1 + s))
        second = M * regime.log_M / n
        third = n ** (-1 / (1 + s) - ((s - 1) / (1 + s)) ** 2) * M ** (1 - power / p) * R**power
        return Theory(
            lam=regime.unit / regime.scale * rate * R ** (-2 / (1 + s)),
            exponent=-1 / (1 + s),
            bound=first + second + third,
            outside=regime.unmet("squared", "truth", "incoherence"),
        )


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Lp]
