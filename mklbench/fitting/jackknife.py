"""The spread of any score over independent groups of rows."""

from collections.abc import Callable

import numpy as np

from mklbench.core.arrays import Array

MOST_GROUPS = 500  # callers pool any more, since each costs a pass over the rows


def pseudo_values(score: Callable[[Array], float], groups: Array) -> Array:
    """The jackknife's pseudo-value for each group of rows, centred on the whole score.

    `score` takes the positions of rows. The values' spread gives its standard error. For a mean
    over single rows, they are the rows' own scores.
    """
    whole = score(np.arange(len(groups)))
    count = groups.max() + 1
    if count < 2:
        return np.array([whole])
    without = np.array([score(np.flatnonzero(groups != group)) for group in range(count)])
    return np.asarray(whole + (count - 1) * (without.mean() - without))
