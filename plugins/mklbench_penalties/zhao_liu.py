"""The sparse additive machine: a group lasso on a small basis for each feature."""

from dataclasses import replace

from pydantic import Field

from mklbench import (
    Components,
    Expression,
    Kernel,
    Penalty,
    Regime,
    Schema,
    Splines,
    Theory,
    hookimpl,
)


class ZhaoLiu(Penalty):
    """sum_m |f_m|_n, with each f_m in a space of n_basis functions"""

    name = "zhao-liu"
    display_name = "Zhao-Liu"
    colour = "#CC79A7"
    source = "Zhao and Liu 2012, Sparse Additive Machine"
    grid = {"n_basis": (3, 5, 8)}

    n_basis: int = Field(default=3, ge=1)

    def space(self, kernels: tuple[Kernel, ...], schema: Schema) -> tuple[Kernel, ...]:
        """Use splines for a single feature, and otherwise the kernel's leading eigenfunctions."""
        splines = Splines(size=self.n_basis)
        seen = set()
        space = []
        for kernel in kernels:
            if not kernel.is_univariate(schema):
                space.append(replace(kernel, leading=self.n_basis))
                continue
            # Further kernels on a feature would repeat its basis, and count as selected with it.
            size = 0 if kernel.columns in seen else self.n_basis
            space.append(replace(kernel, function=splines, scaling=None, leading=size))
            seen.add(kernel.columns)
        return tuple(space)

    def formula(self, f: Components) -> Expression:
        return f.empirical

    def theory(self, regime: Regime) -> Theory:
        """The rate as Lv et al. tabulate it, with a basis of the order n^(1/5)."""
        rate = (regime.log_M / regime.n**0.8) ** 0.5
        n_basis = round(regime.constant("n_basis") * regime.n**0.2)
        outside = regime.unmet("hinge", "truth")
        if not outside and regime.tau > 1 / 4:
            outside = "components with two derivatives"
        return Theory(
            lam=regime.unit * rate,
            parameters={"n_basis": max(3, n_basis)},
            exponent=-2 / 5,
            bound=regime.sparsity * rate,
            outside=outside,
            free={"n_basis": (1, 1.5, 2, 3)},
        )


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [ZhaoLiu]
