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

    def _parts(self, f: Components) -> list[tuple[np.ndarray, Expression]]:
        groups = by_size(self.members(f.spectra))
        return [(g, f.variable(f"size {len(g)}", g.shape)) for g in groups]

    def formula(self, f: Components) -> Expression:
        return sum(len(g) ** 0.5 * cp.sum(cp.norm(z, axis=0)) for g, z in self._parts(f))

    def constraints(self, f: Components) -> list[Expression]:
        owners = sparse.eye_array(len(f), format="csc")
        return [f.rkhs <= sum(owners[:, g.ravel()] @ cp.vec(z, "C") for g, z in self._parts(f))]


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [LatentGroup]
