"""The latent group lasso, which keeps a union of groups, even where they overlap."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from mklbench import Components, Expression, Penalty, hookimpl
from mklbench_penalties.grouped import Grouped, by_size


class LatentGroup(Grouped):
    """The least sum_g sqrt(|g|) |z_g|, where z_g lies on group g and sum_g z_g = (|f_m|_K)_m"""

    name = "latent-group"
    display_name = "Latent group"
    colour = "#B5532A"
    source = "Jacob, Obozinski and Vert 2009"

    def _latent(self, f: Components) -> list[tuple[np.ndarray, Expression]]:
        """Pair each matrix of groups with the matrix z whose columns are their vectors z_g."""
        return [
            (groups, f.variable(f"size {len(groups)}", groups.shape))
            for groups in by_size(self.members(f.spectra))
        ]

    def formula(self, f: Components) -> Expression:
        return sum(len(groups) ** 0.5 * cp.sum(cp.norm(z, axis=0)) for groups, z in self._latent(f))

    def constraints(self, f: Components) -> list[Expression]:
        identity = sparse.eye_array(len(f), format="csc")
        # Column m of the identity adds an entry of z to kernel m.
        totals = sum(identity[:, groups.ravel()] @ cp.vec(z, "C") for groups, z in self._latent(f))
        return [f.rkhs <= totals]


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [LatentGroup]
