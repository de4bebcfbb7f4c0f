"""Elastic-net MKL, whose ridge shares the weight among correlated kernels."""

import cvxpy as cp
from pydantic import Field

from mklbench import Components, Expression, Penalty, Regime, Theory, hookimpl

USUAL_RIDGE = 1 / 9  # (1 - a) / a, at the default a


class ElasticNet(Penalty):
    """sum_m (a |f_m|_K + (1 - a) |f_m|_K^2)"""

    name = "elastic-net"
    display_name = "Elastic net"
    colour = "#56B4E9"
    source = "Tomioka and Suzuki 2009"
    grid = {"a": (0.5, 0.9, 0.99)}

    a: float = Field(default=0.9, ge=0, le=1)  # 1 is `l1`, and 0 the uniform sum

    def formula(self, f: Components) -> Expression:
        return self.a * f.rkhs + (1 - self.a) * cp.square(f.rkhs)

    def theory(self, regime: Regime) -> Theory:
        """The usual lasso schedule, with a free weight on the ridge. No rate is claimed for it."""
        return Theory(
            lam=regime.unit * (regime.log_M / regime.n) ** 0.5,
            parameters={"a": 1 / (1 + regime.constant("ridge") * USUAL_RIDGE)},
            free={"ridge": (0.1, 1, 10)},
        )


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [ElasticNet]
