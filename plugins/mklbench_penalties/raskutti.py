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
        return f.empirical + cp.multiply(f.spectra.each(np.array(self.rho)), f.rkhs)

    def constraints(self, f: Components) -> list[Expression]:
        return [f.rkhs <= self.radius] if self.radius else []

    def theory(self, regime: Regime) -> Theory:
        lam, rho = regime.unit * regime.epsilon, np.array(regime.epsilon).tolist()
        outside = regime.unmet("squared", "truth", "incoherence")
        return Theory(lam, {"rho": rho}, -1 / (1 + regime.tau), regime.oracle_rate, outside)


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Raskutti]
