"""Stability selection on complementary half-samples (Shah and Samworth 2013).

Each half picks the first `quota` blocks to enter the penalty's path. Their theorem 2 sets the
quota. It supposes that the blocks without signal are picked equally often, which blocks of unlike
complexity are not: noise alone lets twenty levels enter long before one number. So each block is
first scaled by the lam at which noise would let it in.
"""

from collections.abc import Callable, Iterator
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

PAIRS = 15  # of halves
THRESHOLD = 0.9  # the share of the halves that must pick a block
# The bound is FACTOR quota^2 / blocks, for a threshold above 3/4 and a quota of at most half.
FACTOR = 4 * (1 - THRESHOLD + 1 / (2 * PAIRS)) / (1 + 1 / PAIRS)
STEP = 0.7  # from one lam to the next
HALVINGS = 3  # how often that step may be halved
SHUFFLES = 400  # of the residuals, which show what noise does


def halves(training: Training, seed: int) -> Iterator[Training]:
    """Draw pairs of halves, each with whole subjects and the classes in their usual shares."""
    for pair_seed in np.random.default_rng(seed).integers(2**31, size=PAIRS):
        for rows, _ in splits.folds(training.data, 2, int(pair_seed)):
            yield training.on_rows(rows)


def quota_and_bound(count: int, limit: float) -> tuple[int, float]:
    """The largest quota whose bound on false selections is within `limit`, and that bound.

    `count` is the number of blocks. It is an error if even a quota of 1 is too large.
    """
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
    problem = space.problems[0]
    owners = blocks.require_owners(space.kernels, side_fits.penalty)

    # A kernel enters where lam falls to the dual norm of its correlations with the residuals. If
    # the penalty has no such norm for each kernel, that of the l1 penalty stands in.
    omega = side_fits.penalty.regulariser(problem.spectra)
    entry_lams: Callable[[Array], Array] = problem.spectra.norms
    if isinstance(omega, Terms) and not omega.flat_at_zero.any() and not omega.coupling:
        entry_lams = omega.dual_norms

    residuals = fit_without_kernels(problem).alpha
    rng = np.random.default_rng(seed)
    entries = np.zeros((SHUFFLES, len(blocks)))  # a block enters with the first of its kernels
    for shuffle in range(SHUFFLES):
        correlations = problem.correlations(rng.permutation(residuals))
        np.maximum.at(entries[shuffle], owners, entry_lams(correlations))
    # For each block, the lam at which noise lets it in with the chance quota / blocks.
    noise_lams = entries.mean(axis=0) + stats.norm.isf(quota / len(blocks)) * entries.std(axis=0)
    if not noise_lams.any():
        return np.ones(len(owners))
    typical = np.median(noise_lams[noise_lams > 0])
    return np.asarray(typical / np.where(noise_lams > 0, noise_lams, typical))[owners]


def _first_to_enter(blocks: Blocks, half: Training, side_fits: SideFits, quota: int) -> Array:
    """The first `quota` blocks to enter the path on one half, as lam falls.

    A step that lets in too many is bisected. If there are still too many, the largest are kept.
    """
    top, bottom = side_fits.lams(half)[[0, -1]]
    n_steps = max(ceil(np.log(bottom / top) / np.log(STEP)), 1)
    steps = np.arange(1, 1 + n_steps)
    for fit in side_fits.path(half, top * STEP**steps):
        if np.count_nonzero(blocks.norms(fit)) >= quota:
            break
    norms = blocks.norms(fit)
    low, high = float(fit.lam), float(fit.lam) / STEP
    for _ in range(HALVINGS):
        if np.count_nonzero(norms) <= quota:
            break
        middle = sqrt(low * high)
        fit = side_fits.beside(fit, half, middle)
        if np.count_nonzero(blocks.norms(fit)) >= quota:
            norms, low = blocks.norms(fit), middle
        else:
            high = middle
    picked = min(quota, int(np.count_nonzero(norms)))
    return np.argsort(-norms, kind="stable")[:picked]
