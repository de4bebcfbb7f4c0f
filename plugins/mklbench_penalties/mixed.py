"""The mixed norm of Lv et al., which joins each component's size and roughness in one norm."""

import numpy as np
from pydantic import Field, NonNegativeFloat

from mklbench import Components, Expression, Penalty, Regime, Spectra, Theory, hookimpl


class Mixed(Penalty):
    """sum_m sqrt(|f_m|_n^2 + gamma |f_m|_K^2), with each |f_m|_K <= radius"""

    name = "mixed"
    display_name = "Mixed norm"
    colour = "#009E73"
    source = "Lv, Wang, Liu and Liu, eq. 5"
    in_target_units = ("radius",)
    grid = {"gamma": (0.01, 0.1, 1.0)}

    gamma: NonNegativeFloat | tuple[NonNegativeFloat, ...] = 0.05  # or one for each kernel
    radius: float | None = Field(default=None, gt=0)

    def weights(self, spectra: Spectra) -> np.ndarray:
        """The weights sqrt(mu + gamma), with which the mixed norm is |weights_m v_m|."""
        return np.asarray(np.sqrt(spectra.mu + spectra.spread(np.array(self.gamma))))

    def formula(self, f: Components) -> Expression:
        return f.weighted(self.weights(f.spectra))

    def constraints(self, f: Components) -> list[Expression]:
        return [f.rkhs <= self.radius] if self.radius else []

    def theory(self, regime: Regime) -> Theory:
        """The schedule and rate of Theorem 1 and Corollary 1, at the Bernstein parameter 1."""
        gamma = regime.constant("gamma") * np.square(regime.epsilon)
        return Theory(
            lam=regime.unit * regime.epsilon,
            parameters={"gamma": gamma.tolist()},
            exponent=-1 / (1 + regime.tau),
            bound=regime.oracle_rate,
            outside=regime.unmet("hinge", "truth", "margin", "incoherence"),
            free={"gamma": (1 / 8, 1, 8, 64, 512)},
        )


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Mixed]
