"""The sparse group lasso, which keeps few groups, and few kernels within each."""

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

    a: float = Field(default=0.5, ge=0, le=1)  # 1 is `l1`, and 0 the group lasso

    def formula(self, f: Components) -> Expression:
        of_groups = sum(
            len(groups) ** 0.5 * cp.sum(_column_norms(f.rkhs[groups]))
            for groups in by_size(self.members(f.spectra))
        )
        return self.a * cp.sum(f.rkhs) + (1 - self.a) * of_groups


def _column_norms(norms: Expression) -> Expression:
    """The norm of each column. A column of one norm is that norm, and needs no cone."""
    return cp.norm(norms, axis=0) if norms.shape[0] > 1 else norms


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [SparseGroup]
