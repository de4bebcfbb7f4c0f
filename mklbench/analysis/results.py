"""A stored study, read back as tables."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from mklbench.harness.store import Store
from mklbench.harness.unit import Record
from mklbench.objective.problem import CONVERGED

COLUMNS = [
    *("dataset", "penalty", "role", "repeat", "status", "accuracy", "balanced_accuracy", "auc"),
    *("rmse", "mse", "r2", "test_loss", "n_selected", "n_kernels", "support_precision"),
    *("support_recall", "support_f1", "support_ap", "support_f1_one_se", "support_f1_best"),
    *("gap", "iterations", "seconds", "fit_seconds", "tuning_seconds", "lam", "parameters"),
    *("lam_rule", "lam_at_edge", "objective", "solver", "rank", "factor_error"),
    *("n_train", "n_test", "reason"),
]


@dataclass
class Details:
    """Running totals over the converged repeats of one method on one dataset."""

    first: Record
    count: int = 0
    selected: Counter[str] = field(default_factory=Counter)
    norms: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    by_class: defaultdict[tuple[str, str], float] = field(
        default_factory=lambda: defaultdict(float)
    )
    views: list[dict[str, Any]] = field(default_factory=list)
    test_rows: list[list[float]] = field(default_factory=list)

    def add(self, record: Record) -> None:
        self.count += 1
        self.selected.update(record["components"].keys())
        for name, norm in record["components"].items():
            self.norms[name] += norm
        for label, norms in record["classes"].items():
            for name, norm in norms.items():
                self.by_class[label, name] += norm
        self.views += [{"view": name, **found} for name, found in record["views"].items()]
        if "test_rows" in record:
            self.test_rows.append(record["test_rows"])


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    return table.reindex(columns=[*COLUMNS, *(c for c in table.columns if c not in COLUMNS)])


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder, self.store = folder, Store(folder)
        self.manifest = self.store.manifest()
        self.kind: str = self.manifest["kind"]
        self.datasets: dict[str, dict[str, Any]] = self.manifest["datasets"]
        self.methods: dict[str, dict[str, Any]] = self.manifest["methods"]
        self.details: dict[tuple[str, str], Details] = {}
        rows: dict[str, list[dict[str, Any]]] = {"comparison": [], "curve": []}
        for record in self.store.records(self.manifest["units"]):
            row = record["row"]
            rows[record["part"]].append(row)
            if record["part"] == "comparison" and row["status"] in CONVERGED:
                self.details.setdefault((row["dataset"], row["penalty"]), Details(record)).add(
                    record
                )
        self.comparison, self.curves = _table(rows["comparison"]), _table(rows["curve"])
        self.missing = len(self.manifest["units"]) - len(self.comparison) - len(self.curves)

    @property
    def rows(self) -> pd.DataFrame:
        """What results.csv holds."""
        return self.comparison if self.kind == "compare" else self.curves

    @property
    def problems(self) -> pd.DataFrame:
        """Failed, unconverged and skipped units, counted by cause."""
        keys = ["dataset", "penalty", "status", "reason"]
        rows = pd.concat([self.comparison[keys], self.curves[keys]])
        bad = rows[~rows["status"].isin(CONVERGED)]
        return (
            bad.groupby(keys[:3], sort=False)
            .agg(units=("reason", "size"), reason=("reason", "first"))
            .reset_index()
        )

    @property
    def sound(self) -> bool:
        return not self.missing and bool((self.problems["status"] == "skipped").all())


def converged(rows: pd.DataFrame) -> pd.DataFrame:
    """Only these rows enter any mean."""
    return rows[rows["status"].isin(CONVERGED)]
