"""The doubly penalised estimator, with one norm for a component's size and one for roughness."""

import cvxpy as cp
import numpy as np
from pydantic import Field, NonNegativeFloat

from mklbench import Components, Expression, Penalty, Regime, Theory, hookimpl


class Raskutti(Penalty):
    """sum_m (|f_m|_n + rho |f_m|_K), with each |f_m|_K <= radius"""

    name = "raskutti"
    display_name = "Raskutti"
    colour = "#E69F00"
    source = "Raskutti, Wainwright and Yu 2012; Koltchinskii and Yuan 2010"
    in_target_units = ("radius",)
    grid = {"rho": (0.05, 0.25, 1.0)}

    rho: NonNegativeFloat | tuple[NonNegativeFloat, ...] = 0.25  # or one for each kernel
    radius: float | None = Field(default=None, gt=0)

    def formula(self, f: Components) -> Expression:
        rho = f.spectra.each(np.array(self.rho))
        return f.empirical + cp.multiply(rho, f.rkhs)

    def constraints(self, f: Components) -> list[Expression]:
        return [f.rkhs <= self.radius] if self.radius else []

    def theory(self, regime: Regime) -> Theory:
        """The schedule that weights the norms by epsilon and epsilon^2, and the oracle rate."""
        rho = regime.constant("rho") * np.array(regime.epsilon)
        return Theory(
            lam=regime.unit * regime.epsilon,
            parameters={"rho": rho.tolist()},
            exponent=-1 / (1 + regime.tau),
            bound=regime.oracle_rate,
            outside=regime.unmet("squared", "truth", "incoherence"),
            free={"rho": (1 / 3, 1, 3, 9, 27)},
        )


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Raskutti]
