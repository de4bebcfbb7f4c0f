"""Stability selection on complementary half-samples (Shah and Samworth 2013).

Each half picks the first `quota` blocks to enter the penalty's path. If the blocks without signal
are picked no more often than at random, and the count of a block's picks in both halves of a pair
is unimodal, their theorem 2 bounds the expected number of those that reach the threshold.
"""

from collections.abc import Iterator
from math import ceil, sqrt

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.fitting.training import Training
from mklbench.records.selection import Block, Choice
from mklbench.selection.blocks import Blocks
from mklbench.selection.fitter import Fitter

PAIRS, THRESHOLD = 15, 0.9
# The bound is FACTOR quota^2 / blocks, for a threshold above 3/4 and a quota of at most half.
FACTOR = 4 * (1 - THRESHOLD + 1 / (2 * PAIRS)) / (1 + 1 / PAIRS)
STEP = 0.7  # from one lam to the next


def halves(training: Training, seed: int) -> Iterator[Training]:
    """Each has the classes in their usual shares, and whole subjects."""
    for own in np.random.default_rng(seed).integers(2**31, size=PAIRS):
        for rows, _ in splits.folds(training.data, 2, int(own)):
            yield training.on_rows(rows)


def by_stability(blocks: Blocks, fitter: Fitter, limit: float, seed: int) -> Choice:
    count = len(blocks)
    if count < 2:
        raise InputError("the rule `stability` needs two blocks or more")
    if not (quota := min(int(sqrt(limit * count / FACTOR) + 1e-9), count // 2)):
        raise InputError(
            f"among {count} blocks, stability cannot promise fewer than {FACTOR / count:.2g} false "
            "selections; allow more, or take the rule `test`"
        )
    picks = [_first_to_enter(blocks, half, fitter, quota) for half in halves(blocks.training, seed)]
    shares = np.bincount(np.concatenate(picks), minlength=count) / len(picks)
    return Choice(
        rule="stability",
        bound=FACTOR * quota**2 / count,
        blocks=tuple(
            Block(name=name, selected=bool(share >= THRESHOLD), frequency=share)
            for name, share in zip(blocks.names, shares)
        ),
        threshold=THRESHOLD,
        quota=quota,
        halves=len(picks),
    )


def _first_to_enter(blocks: Blocks, half: Training, fitter: Fitter, quota: int) -> Array:
    """If a step lets in too many, those with the largest norms."""
    top, bottom = fitter.lams(half)[[0, -1]]
    steps = np.arange(1, 1 + max(ceil(np.log(bottom / top) / np.log(STEP)), 1))
    for fit in fitter.path(half, top * STEP**steps):
        if np.count_nonzero(norms := blocks.norms(fit)) >= quota:
            break
    return np.argsort(-norms, kind="stable")[: min(quota, int(np.count_nonzero(norms)))]
