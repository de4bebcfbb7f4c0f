"""The sparsity-smoothness penalty of Meier et al.: the mixed norm, with a ridge added."""

import cvxpy as cp
import numpy as np
from pydantic import Field

from mklbench import Components, Expression, Penalty, Regime, Theory, hookimpl
from mklbench_penalties.mixed import Mixed


class Meier(Mixed):
    """sum_m (sqrt(|f_m|_n^2 + gamma |f_m|_K^2) + c |f_m|_K^2)"""

    name = "meier"
    display_name = "Meier"
    colour = "#999933"
    source = "Meier, van de Geer and Bühlmann 2009"

    c: float = Field(default=0.01, ge=0)  # the strength of the ridge

    def formula(self, f: Components) -> Expression:
        return super().formula(f) + self.c * cp.square(f.rkhs)

    def theory(self, regime: Regime) -> Theory:
        """The mixed norm's schedule, with a ridge of order epsilon^2. No rate is claimed for it."""
        mixed = super().theory(regime)
        c = regime.constant("c") * float(np.mean(regime.epsilon)) / regime.scale
        free = {**mixed.free, "c": (0.01, 0.1, 1, 10)}
        return Theory(mixed.lam, mixed.parameters | {"c": c}, free=free)


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Meier]
