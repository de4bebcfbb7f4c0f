"""Recognises a cone programme as a sum of the norms of groups, which has much faster methods.

The programme is the same however a formula spells it, where its expression tree is not. A sum of
norms has one linear row for the cost, and one second-order cone |tail| <= head for each group. Its
other linear rows each hold one variable at or above zero or, if the groups are latent, link a
kernel's norm to the variables that make it up.

The programme holds b - A x in the cones, and the kernels' norms t are x[cones.columns]. A is read
in CSR form, in which row i has its variables and their coefficients from A.indptr[i] on.
"""

from typing import Any, NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.solvers.outer.cones import Cones
from mklbench.solvers.outer.function import Groups


class _LinearRows(NamedTuple):
    """What the linear rows of a programme say."""

    costs: Array  # of each variable
    fixed: Array  # the variables that are held at zero
    links: Array  # the rows that tie several variables together
    uses: Array  # how many rows each variable is in, apart from those that fix it or its sign


class _Entries(NamedTuple):
    """The variables in the tails of the cones, group by group."""

    starts: Array  # of each group
    variables: Array
    weights: Array


def groups_of(cones: Cones) -> Groups | None:
    """Read the programme as `Groups`, or return None if it is anything else."""
    A = cones.A.tocsr()
    A.eliminate_zeros()
    n_linear = cones.dims.zero + cones.dims.nonneg
    only_second_order = n_linear + sum(cones.dims.soc) == A.shape[0]
    one_variable_each = (np.diff(A.indptr)[n_linear:] == 1).all()
    if cones.b.any() or not (only_second_order and one_variable_each):
        return None
    linear = _read_linear_rows(cones, A)
    if linear is None:
        return None
    entries = _read_cones(cones, A, linear)
    if entries is None:
        return None
    if len(linear.links):
        return _latent_groups(cones, A, linear, entries)

    # Without links, each variable in a tail must itself be a kernel's norm.
    kernel_of = np.full(A.shape[1], -1)
    kernel_of[cones.columns] = np.arange(len(cones.columns))
    kernels = kernel_of[entries.variables]
    if kernels.min() < 0:
        return None
    slopes = linear.costs[cones.columns]
    return Groups(entries.starts, kernels, entries.weights, slopes, latent=False)


def _read_linear_rows(cones: Cones, A: Any) -> _LinearRows | None:
    """Sort the linear rows into the cost, the limits on one variable, and the links.

    Return None unless there is one row for the cost, each limit is x = 0 or x >= 0, and each link
    is an inequality.
    """
    n_equations = cones.dims.zero
    n_linear = n_equations + cones.dims.nonneg
    n_variables = np.diff(A.indptr)[:n_linear]
    is_cost = (A @ cones.cost != 0)[:n_linear]
    single = np.flatnonzero((n_variables == 1) & ~is_cost)
    links = np.flatnonzero((n_variables > 1) & ~is_cost)
    fixing_rows = single[single < n_equations]
    sign_rows = single[single >= n_equations]
    has_upper_bound = (A.data[A.indptr[sign_rows]] > 0).any()
    has_linking_equation = (links < n_equations).any()
    if is_cost.sum() != 1 or has_upper_bound or has_linking_equation:
        return None

    # The cost's row says costs.x <= top, where top is the one variable that `cones.cost` marks.
    cost_row = A[np.flatnonzero(is_cost)].toarray()[0]
    costs = cost_row * (1 - cones.cost)
    fixed = A.indices[A.indptr[fixing_rows]]
    uses = np.bincount(A.indices, minlength=len(costs))
    uses -= np.bincount(A.indices[A.indptr[single]], minlength=len(costs))
    return _LinearRows(costs, fixed, links, uses)


def _read_cones(cones: Cones, A: Any, linear: _LinearRows) -> _Entries | None:
    """Read each cone as one group, if the cost is just a sum of their heads and of the norms t."""
    # The cones' rows come after the linear ones, and have one variable each.
    first = A.indptr[cones.dims.zero + cones.dims.nonneg]
    variables, coefficients = A.indices[first:], A.data[first:]
    group = np.repeat(np.arange(len(cones.dims.soc)), cones.dims.soc)
    is_head = np.diff(group, prepend=-1) > 0
    heads = variables[is_head]
    in_tail = ~is_head & ~np.isin(variables, linear.fixed)
    # At the optimum each head is as small as its cone allows, so its cost passes to the tail.
    group_costs = linear.costs[heads] / -coefficients[is_head]
    weights = (np.abs(coefficients) * group_costs[group])[in_tail]

    # A head is in its cone and in the cost, and nowhere else.
    if (linear.uses[heads] != 2).any() or np.isin(heads, cones.columns).any():
        return None
    if not in_tail.any() or not (weights > 0).all() or linear.costs[cones.columns].min() < 0:
        return None
    heads_and_norms = [*heads, *cones.columns]
    others_have_costs = np.delete(linear.costs, heads_and_norms).any()
    if others_have_costs or np.isin(linear.fixed, heads_and_norms).any():
        return None
    starts = np.flatnonzero(np.diff(group[in_tail], prepend=-1, append=-1))
    return _Entries(starts, variables[in_tail], weights)


def _latent_groups(cones: Cones, A: Any, linear: _LinearRows, entries: _Entries) -> Groups | None:
    """Read the programme as latent groups, or return None if its links do not fit them.

    Each link must be t_m <= a sum of entries that are in no other link.
    """
    links = A[linear.links]
    on_t = links[:, cones.columns]
    on_entries = links[:, entries.variables].tocsc()
    slopes = linear.costs[cones.columns]

    one_norm_each = (np.diff(on_t.indptr) == 1).all()
    every_norm_once = np.array_equal(np.sort(on_t.indices), np.arange(len(cones.columns)))
    if not (one_norm_each and every_norm_once) or slopes.any():
        return None
    # An entry is in its cone and in one link, and is not itself a norm.
    if (np.diff(on_entries.indptr) != 1).any() or (linear.uses[entries.variables] != 2).any():
        return None
    if np.isin(entries.variables, cones.columns).any():
        return None
    expected = [*cones.columns, *entries.variables, *linear.fixed]
    other_variables = np.setdiff1d(links.indices, expected)
    has_wrong_sign = on_t.data.min() < 0 or on_entries.data.max() > 0
    if len(other_variables) or has_wrong_sign:
        return None

    link_of_entry = on_entries.indices
    kernels = on_t.indices[link_of_entry].astype(int)
    # Each entry is rescaled so that its link is a plain sum.
    weights = entries.weights * (on_t.data[link_of_entry] / -on_entries.data)
    return Groups(entries.starts, kernels, weights, slopes, latent=True)


def as_latent(groups: Groups) -> Groups | None:
    """Restate the groups as latent ones, or return None if that would change the penalty.

    The two are the same if each kernel is in exactly one group or has a slope, but not both.
    """
    if groups.latent:
        return groups
    alone = np.flatnonzero(groups.slopes)  # each becomes a group of one
    kernels = np.append(groups.kernels, alone)
    if not np.array_equal(np.sort(kernels), np.arange(len(groups.slopes))):
        return None
    starts = np.append(groups.starts, groups.starts[-1] + 1 + np.arange(len(alone)))
    weights = np.append(groups.weights, groups.slopes[alone])
    return Groups(starts, kernels, weights, np.zeros_like(groups.slopes), latent=True)
