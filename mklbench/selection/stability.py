"""Stability selection on complementary half-samples (Shah and Samworth 2013).

Each half picks the first `quota` blocks to enter the penalty's path. Their theorem 2 sets the
quota. It supposes that the blocks without signal are picked equally often, which blocks of unlike
complexity are not: noise alone lets twenty levels enter long before one number. So each block is
first scaled by the lam at which noise would let it in.
"""

from collections.abc import Iterator
from math import ceil, sqrt

import numpy as np
from scipy import stats

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.fitting.training import Training
from mklbench.objective.terms import Terms
from mklbench.selection.blocks import Blocks
from mklbench.selection.side_fits import SideFits
from mklbench.solvers.null import fit_without_kernels

PAIRS, THRESHOLD = 15, 0.9
# The bound is FACTOR quota^2 / blocks, for a threshold above 3/4 and a quota of at most half.
FACTOR = 4 * (1 - THRESHOLD + 1 / (2 * PAIRS)) / (1 + 1 / PAIRS)
STEP, HALVINGS = 0.7, 3  # from one lam to the next, and how often that step may be halved
SHUFFLES = 400  # of the residuals, which show what noise does


def halves(training: Training, seed: int) -> Iterator[Training]:
    """Each has the classes in their usual shares, and whole subjects."""
    for own in np.random.default_rng(seed).integers(2**31, size=PAIRS):
        for rows, _ in splits.folds(training.data, 2, int(own)):
            yield training.on_rows(rows)


def quota_and_bound(count: int, limit: float) -> tuple[int, float]:
    """The most of `count` blocks that a half may pick within `limit`, and the bound for that."""
    if count < 2:
        raise InputError("the rule `stability` needs two blocks or more")
    quota = min(int(sqrt(limit * count / FACTOR) + 1e-9), count // 2)
    if not quota:
        raise InputError(
            f"among {count} blocks, stability cannot promise fewer than {FACTOR / count:.2g} false "
            "selections; allow more, or take the rule `test`"
        )
    return quota, FACTOR * quota**2 / count


def frequencies(blocks: Blocks, side_fits: SideFits, quota: int, seed: int) -> Array:
    """(blocks,) The share of the halves that pick each."""
    levelled = side_fits.with_scales(_levelling_scales(blocks, side_fits, quota, seed))
    picks = [
        _first_to_enter(blocks, half, levelled, quota) for half in halves(blocks.training, seed)
    ]
    return np.bincount(np.concatenate(picks), minlength=len(blocks)) / len(picks)


def _levelling_scales(blocks: Blocks, side_fits: SideFits, quota: int, seed: int) -> Array:
    """(M,) Scales of the kernels, under which noise puts each block in the quota equally often."""
    space = blocks.training.space(side_fits.penalty)
    problem, owners = space.problems[0], blocks.require_owners(space.kernels, side_fits.penalty)
    omega = side_fits.penalty.regulariser(problem.spectra)
    has_entry = isinstance(omega, Terms) and not omega.flat_at_zero.any() and not omega.coupling
    entry_lams = (
        omega.dual_norms if isinstance(omega, Terms) and has_entry else problem.spectra.norms
    )

    residuals, rng = fit_without_kernels(problem).alpha, np.random.default_rng(seed)
    entries = np.zeros((SHUFFLES, len(blocks)))
    for first_entry in entries:
        np.maximum.at(
            first_entry, owners, entry_lams(problem.correlations(rng.permutation(residuals)))
        )
    usual = entries.mean(axis=0) + stats.norm.isf(quota / len(blocks)) * entries.std(axis=0)
    if not usual.any():
        return np.ones(len(owners))
    typical = np.median(usual[usual > 0])
    return np.asarray(typical / np.where(usual > 0, usual, typical))[owners]


def _first_to_enter(blocks: Blocks, half: Training, side_fits: SideFits, quota: int) -> Array:
    """A step that lets in too many is halved. Of a surplus that remains, the smallest go."""
    top, bottom = side_fits.lams(half)[[0, -1]]
    steps = np.arange(1, 1 + max(ceil(np.log(bottom / top) / np.log(STEP)), 1))
    for fit in side_fits.path(half, top * STEP**steps):
        if np.count_nonzero(blocks.norms(fit)) >= quota:
            break
    norms, low, high = blocks.norms(fit), float(fit.lam), float(fit.lam) / STEP
    for _ in range(HALVINGS):
        if np.count_nonzero(norms) <= quota:
            break
        middle = sqrt(low * high)
        fit = side_fits.beside(fit, half, middle)
        if np.count_nonzero(blocks.norms(fit)) >= quota:
            norms, low = blocks.norms(fit), middle
        else:
            high = middle
    return np.argsort(-norms, kind="stable")[: min(quota, int(np.count_nonzero(norms)))]
