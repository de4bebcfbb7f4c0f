"""What only some kinds of target have: groups by risk, and a score for each of several targets."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mklbench.analysis.results import Results
from mklbench.records.record import Record
from mklbench.records.risk_groups import RiskGroup, risk_groups, shares_below

KEYS = ["dataset", "penalty", "repeat", "target"]


def held_out_risk_groups(results: Results, dataset: str) -> dict[str, tuple[RiskGroup, ...]]:
    """By method, the observed survival of a dataset's rows in thirds of their held-out risk.

    A row's place is its rank among a split's test rows, averaged over the splits that test it.
    """
    tested = defaultdict(list)
    for key, record, label in _compared(results):
        stored = results.store.predictions(key) if record.dataset == dataset else None
        if stored:
            tested[label].append(stored)

    by_method = {}
    for method, splits in tested.items():
        rows = np.concatenate([split.rows for split in splits])
        truth = np.concatenate([split.truth for split in splits])
        places = np.concatenate([shares_below(split.scores[:, 0]) for split in splits])
        # Rows of one subject may share an id, and still differ in their times.
        table = pd.DataFrame({"row": rows, "time": truth[:, 0], "event": truth[:, 1], "at": places})
        means = table.groupby(["row", "time", "event"], as_index=False).mean()
        by_method[method] = risk_groups(means[["time", "event"]].to_numpy(), means["at"].to_numpy())
    return by_method


def target_scores(results: Results) -> pd.DataFrame:
    """A row for each dataset, method, repeat and target. It is empty without several targets."""
    if not any(info.targets for info in results.datasets.values()):
        return pd.DataFrame()
    tables = []
    for _, record, label in _compared(results):
        if record.details.by_target:
            names = results.datasets[record.dataset].targets
            keys = dict(zip(KEYS, (record.dataset, label, record.repeat, names)))
            scores = {name: np.array(s, float) for name, s in record.details.by_target.items()}
            tables.append(pd.DataFrame(keys | scores))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _compared(results: Results) -> Iterator[tuple[str, Record, str]]:
    """Each converged unit of the comparison: its key, its record, and what its method is called."""
    display_names = results.manifest.display_names
    for key, record in results.store.records(results.manifest.units):
        label = (
            record.penalty if record.penalty in results.methods else display_names[record.penalty]
        )
        if label in results.methods and record.results_table == "comparison" and record.converged:
            yield key, record, label
