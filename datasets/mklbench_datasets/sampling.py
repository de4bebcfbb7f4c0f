"""Which rows of a source the leaderboard's datasets keep."""

import numpy as np
import pandas as pd

MOST_ROWS = 1000
LEAST_IN_CLASS = 10


def kept_rows(
    features: pd.DataFrame,
    target: pd.Series,
    classes: bool,
    most_rows: int = MOST_ROWS,
    least_in_class: int = LEAST_IN_CLASS,
) -> np.ndarray:
    """The positions of a fixed sample of the rows, less the classes that are too small to split.

    Of rows with equal features only the first can be kept, so that no test row is a training row.
    """
    hashes = pd.util.hash_pandas_object(features, index=False)
    rows = np.flatnonzero(~hashes.duplicated())
    # NumPy promises that this generator's stream will never change.
    rows = np.sort(np.random.RandomState(0).permutation(rows)[:most_rows])
    if classes:
        labels = target.iloc[rows]
        rows = rows[labels.map(labels.value_counts()) >= least_in_class]
    return rows
