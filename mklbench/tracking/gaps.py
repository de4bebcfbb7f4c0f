"""Finds the missing values in a request that may have been sent as levels of a column.

MLflow's server parses CSV with pandas' defaults before the model sees it, so a level such as `None`
arrives as NaN. So does an empty cell, and so does a null among JSON's strings.
"""

import pandas as pd

from mklbench.data import levels
from mklbench.data.dataset import Column

# The default `na_values` of `pandas.read_csv`.
READ_AS_MISSING = (
    *("", "None", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "NaN", "nan", "-NaN", "-nan"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)


def could_be_csv(frame: pd.DataFrame) -> bool:
    """Whether a request may have been sent as CSV.

    It was not if it holds a None, or one of the words that CSV parsing turns into NaN.
    """
    cells = frame.select_dtypes(exclude="number").to_numpy(object).ravel()
    words = {cell for cell in cells if isinstance(cell, str)}
    return words.isdisjoint(READ_AS_MISSING) and not any(cell is None for cell in cells)


def lost_words(column: Column) -> list[str]:
    """The words that stand for one of the column's levels, and that CSV turns into gaps."""
    positions = levels.code(READ_AS_MISSING, column.levels, column.declared)
    return [word for word, position in zip(READ_AS_MISSING, positions) if position >= 0]
