"""L1-MKL: the group lasso on the RKHS norms, which keeps few kernels."""

from mklbench import Components, Expression, Penalty, Regime, Theory, hookimpl


class L1(Penalty):
    """sum_m |f_m|_K"""

    name = "l1"
    display_name = "L1-MKL"
    colour = "#0072B2"
    source = "Lanckriet et al. 2004; Bach et al. 2004; eq. 4 of Lv et al."

    def formula(self, f: Components) -> Expression:
        return f.rkhs

    def theory(self, regime: Regime) -> Theory:
        """The lasso's schedule, with its slow rate of sparsity * sqrt(log(M) / n)."""
        rate = (regime.log_M / regime.n) ** 0.5
        return Theory(
            lam=regime.unit * rate,
            exponent=-1 / 2,
            bound=regime.sparsity * rate,
            outside=regime.unmet("hinge", "truth"),
        )


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [L1]
