"""Reading a cone programme as Euclidean norms of groups, which have much faster methods.

The programme is the same however a formula spells it, where its expression tree is not.
"""

import numpy as np

from mklbench.solvers.outer.cones import Cones
from mklbench.solvers.outer.function import Groups


def groups_of(cones: Cones) -> Groups | None:
    dims, rows, count = cones.dims, cones.A.tocsr(), len(cones.columns)
    rows.eliminate_zeros()
    linear, filled = dims.zero + dims.nonneg, np.diff(rows.indptr)
    if cones.b.any() or linear + sum(dims.soc) != len(filled) or (filled[linear:] != 1).any():
        return None
    kernel_of = np.full(rows.shape[1], -1)
    kernel_of[cones.columns] = np.arange(count)

    # Each linear row is the cost, holds a variable at or above zero, or links several.
    is_cost = (rows @ cones.cost != 0)[:linear]
    single = np.flatnonzero((filled[:linear] == 1) & ~is_cost)
    fixed = rows.indices[rows.indptr[single[single < dims.zero]]]
    links = np.flatnonzero((filled[:linear] > 1) & ~is_cost)
    signs = rows.data[rows.indptr[single[single >= dims.zero]]]
    if is_cost.sum() != 1 or (signs > 0).any() or (links < dims.zero).any():
        return None
    costs = rows[np.flatnonzero(is_cost)].toarray()[0] * (1 - cones.cost)

    members, sizes = rows.indices[rows.indptr[linear] :], rows.data[rows.indptr[linear] :]
    group = np.repeat(np.arange(len(dims.soc)), dims.soc)
    is_head = np.diff(group, prepend=-1) > 0
    heads, kept = members[is_head], ~is_head & ~np.isin(members, fixed)
    weights = (np.abs(sizes) * (costs[heads] / -sizes[is_head])[group])[kept]
    members, group, slopes = members[kept], group[kept], costs[cones.columns]
    uses = np.bincount(rows.indices, minlength=len(costs))
    uses -= np.bincount(rows.indices[rows.indptr[single]], minlength=len(costs))
    plain = (uses[heads] == 2).all() and (kernel_of[heads] < 0).all() and (weights > 0).all()
    if not plain or np.delete(costs, [*heads, *cones.columns]).any() or slopes.min() < 0:
        return None
    if np.isin(fixed, [*heads, *cones.columns]).any() or not len(members):
        return None
    starts = np.flatnonzero(np.diff(group, prepend=-1, append=-1))
    if not len(links):
        if (kernels := kernel_of[members]).min() < 0:
            return None
        return Groups(starts, kernels, weights, slopes, latent=False)

    # Each link must be t_m <= a sum of variables that lie in one cone and one link each.
    on_t, on_parts = rows[links][:, cones.columns], rows[links][:, members].tocsc()
    in_links = np.setdiff1d(rows[links].indices, [*cones.columns, *members, *fixed])
    one_each = (np.diff(on_t.indptr) == 1).all() and (np.diff(on_parts.indptr) == 1).all()
    if not one_each or len(in_links) or slopes.any() or (uses[members] != 2).any():
        return None
    if not np.array_equal(np.sort(on_t.indices), np.arange(count)) or kernel_of[members].max() >= 0:
        return None
    if on_t.data.min() < 0 or on_parts.data.max() > 0:
        return None
    weights *= on_t.data[on_parts.indices] / -on_parts.data
    return Groups(starts, on_t.indices[on_parts.indices].astype(int), weights, slopes, latent=True)


def as_latent(groups: Groups) -> Groups | None:
    """Where no kernel is in two terms, the two readings are one penalty."""
    if groups.latent:
        return groups
    alone = np.flatnonzero(groups.slopes)
    kernels = np.append(groups.kernels, alone)
    if not np.array_equal(np.sort(kernels), np.arange(len(groups.slopes))):
        return None
    starts = np.append(groups.starts, groups.starts[-1] + 1 + np.arange(len(alone)))
    weights = np.append(groups.weights, groups.slopes[alone])
    return Groups(starts, kernels, weights, 0 * groups.slopes, latent=True)
