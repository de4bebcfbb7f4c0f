import cvxpy as cp
from pydantic import Field

from mklbench import Components, Expression, Penalty, hookimpl
from mklbench_penalties.grouped import Grouped, by_size


class SparseGroup(Grouped):
    """a sum_m |f_m|_K + (1 - a) sum over groups g of sqrt(|g| sum_(m in g) |f_m|_K^2)"""

    name = "sparse-group"
    display_name = "Sparse group"
    colour = "#CC6677"
    source = "Simon, Friedman, Hastie and Tibshirani 2013"

    a: float = Field(default=0.5, ge=0, le=1)

    def formula(self, f: Components) -> Expression:
        groups = sum(
            len(g) ** 0.5 * cp.sum(cp.norm(f.rkhs[g], axis=0) if len(g) > 1 else f.rkhs[g])
            for g in by_size(self.members(f.spectra))
        )
        return self.a * cp.sum(f.rkhs) + (1 - self.a) * groups


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [SparseGroup]
