"""Every unit's predictions on real data, as one table."""

from typing import Any

import pandas as pd

from mklbench.analysis.results import Results
from mklbench.data.targets import TargetType
from mklbench.records.predictions import Predictions
from mklbench.records.record import Record


def predictions(results: Results) -> pd.DataFrame | None:
    """A table with a row for each test row of each unit. None if no unit has any."""
    if all(info.resampling == "draws" for info in results.datasets.values()):
        return None
    units = []
    for key, record in results.store.records(results.manifest.units):
        stored = results.store.predictions(key) if record.measured.tested else None
        if stored:
            units.append(_columns(record, stored, results.datasets[record.dataset].target_type))
    if not units:
        return None
    # A column has one type, so it is text if any dataset's is.
    for name in ("row", "truth", "prediction"):
        having = [columns for columns in units if name in columns]
        if len({columns[name].dtype.kind for columns in having}) > 1:
            for columns in having:
                columns[name] = columns[name].astype(str)
    return pd.concat(map(pd.DataFrame, units), ignore_index=True)


def _columns(record: Record, stored: Predictions, target: TargetType) -> dict[str, Any]:
    """One unit's part of the table, by column."""
    assert record.measured.tested
    endings = [f"_{name}" for name in target.output_names] if target.n_outputs > 1 else [""]
    return {
        "dataset": record.dataset,
        "penalty": record.penalty,
        "repeat": record.repeat,
        "n_train": record.measured.tested.n_train,
        "row": stored.rows,
        **target.truth_columns(stored.truth),
        **target.prediction_columns(stored.scores),
        **{f"score{ending}": column for ending, column in zip(endings, stored.scores.T)},
        **{f"output{ending}": column for ending, column in zip(endings, stored.outputs.T)},
    }
