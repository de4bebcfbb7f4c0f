"""Every unit's predictions on real data, as one table."""

from typing import Any

import numpy as np
import pandas as pd

from mklbench.analysis.results import Results
from mklbench.data.targets.classes import predicted_class
from mklbench.records.predictions import Predictions
from mklbench.records.record import Record


def predictions(results: Results) -> pd.DataFrame | None:
    """One row for each test row of a unit. None if no unit has any."""
    store, real = results.store, any(d.resampling != "draws" for d in results.datasets.values())
    parts = [
        _part(record, stored, results.datasets[record.dataset].classes)
        for key, record in store.records(results.manifest.units if real else ())
        if record.measured.tested and (stored := store.predictions(key))
    ]
    if not parts:
        return None
    # A column has one type, so it is text if any dataset's is.
    for column in ("row", "truth", "prediction"):
        if len({part[column].dtype.kind for part in parts}) > 1:
            for part in parts:
                part[column] = part[column].astype(str)
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def _part(record: Record, stored: Predictions, classes: tuple[str, ...]) -> dict[str, Any]:
    assert record.measured.tested
    if classes:
        truth, predicted = np.array(classes)[[stored.truth, predicted_class(stored.scores)]]
    else:
        truth, predicted = stored.truth.astype(float), stored.scores[:, 0]
    endings = [f"_{name}" for name in classes] if len(classes) > 2 else [""]
    return {
        "dataset": record.dataset,
        "penalty": record.penalty,
        "repeat": record.repeat,
        "n_train": record.measured.tested.n_train,
        "row": stored.rows,
        "truth": truth,
        "prediction": predicted,
        **{f"score{ending}": x for ending, x in zip(endings, stored.scores.T)},
        **{f"output{ending}": x for ending, x in zip(endings, stored.outputs.T)},
    }
