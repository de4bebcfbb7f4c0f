"""Which rows of a source the leaderboard's datasets keep."""

import numpy as np
import pandas as pd

MOST_ROWS, LEAST_IN_CLASS = 1000, 10


def kept_rows(features: pd.DataFrame, target: pd.Series, classes: bool) -> np.ndarray:
    """The first of the rows with equal features, so that no test row is a training row. Of those,
    a fixed sample, less the classes that are too small to split.
    """
    hashes = pd.util.hash_pandas_object(features, index=False)
    rows = np.flatnonzero(~hashes.duplicated())
    # NumPy promises that this generator's stream will never change.
    rows = np.sort(np.random.RandomState(0).permutation(rows)[:MOST_ROWS])
    if classes:
        labels = target.iloc[rows]
        rows = rows[labels.map(labels.value_counts()) >= LEAST_IN_CLASS]
    return rows
