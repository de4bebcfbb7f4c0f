"""A stored study, read back as tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import TypeVar, cast

import pandas as pd

from mklbench.objective.problem import CONVERGED
from mklbench.records.columns import COLUMNS, CURVE_COLUMNS, QUANTITIES, of_metric
from mklbench.records.details import Details, Series, ViewUse
from mklbench.records.manifest import Manifest
from mklbench.records.record import LEADING, TRAILING, Cell, ResultsTable
from mklbench.records.store import Store

T = TypeVar("T")


@dataclass
class Totals:
    """Running totals over the converged repeats of one method on one dataset."""

    first: Details
    count: int = 0
    selected: Counter[str] = field(default_factory=Counter)
    norms: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    by_class: defaultdict[tuple[str, str], float] = field(
        default_factory=lambda: defaultdict(float)
    )
    views: list[tuple[str, ViewUse]] = field(default_factory=list)
    parts: defaultdict[str, list[Series]] = field(default_factory=lambda: defaultdict(list))

    def add(self, details: Details) -> None:
        self.count += 1
        self.selected.update(details.reliance.components.keys())
        for name, norm in details.reliance.components.items():
            self.norms[name] += norm
        for label, norms in details.reliance.classes.items():
            for name, norm in norms.items():
                self.by_class[label, name] += norm
        self.views += details.reliance.views.items()
        for score, values in details.parts.items():
            self.parts[score].append(values)


@dataclass
class Remark:
    """Of one kind, on one dataset."""

    words: str  # those of the first unit
    units: Counter[str] = field(default_factory=Counter)  # by method


class Results:
    """Of the whole study in `folder`, or of the part of it that `manifest` lists."""

    def __init__(self, folder: Path, manifest: Manifest | None = None) -> None:
        self.folder, self.store = folder, Store(folder)
        self.manifest = manifest or self.store.manifest()
        self.datasets, self.methods = self.manifest.datasets, self.manifest.methods
        self.metrics = dict(self.manifest.metrics)
        self.derived: dict[object, object] = {}  # by the functions that run `once`
        self.totals: dict[tuple[str, str], Totals] = {}
        self.remarks: dict[tuple[str, str], Remark] = {}
        rows: dict[ResultsTable, list[dict[str, Cell]]] = {"comparison": [], "curve": []}
        for _, record in self.store.records(self.manifest.units):
            rows[record.results_table].append(record.row())
            self.metrics |= {name: of_metric(name) for name in record.scores - self.metrics.keys()}
            for kind, words in record.remarks.items():
                remark = self.remarks.setdefault((record.dataset, kind), Remark(words))
                remark.units[record.penalty] += 1
            if record.results_table == "comparison" and record.converged:
                pair = record.dataset, record.penalty
                self.totals.setdefault(pair, Totals(record.details)).add(record.details)
        self.quantities = self.metrics | QUANTITIES
        self.comparison = self._table(rows["comparison"], without=CURVE_COLUMNS)
        self.curves = self._table(rows["curve"])
        self.missing = len(self.manifest.units) - len(self.comparison) - len(self.curves)

    def _table(self, rows: list[dict[str, Cell]], without: Iterable[str] = ()) -> pd.DataFrame:
        table = pd.DataFrame(rows, columns=[*LEADING, *self.metrics, *COLUMNS, *TRAILING])
        empty = [name for name in self.quantities if table[name].isna().all()]
        for owner, infos in (("dataset", self.datasets), ("penalty", self.methods)):
            settings = pd.DataFrame({label: info.setting for label, info in infos.items()}).T
            for key, values in settings.convert_dtypes().items():
                name = f"vary_{key}" if key in table else key
                whole = values.dtype == "Int64" and not values.hasnans
                table[name] = table[owner].map(values).astype(int if whole else float)
        return table.astype(dict.fromkeys(empty, float)).drop(columns=list(without))

    def displayed(self) -> "Results":
        """The same results with each method under its display name. Like `once`, it is shared."""
        return self._displayed

    @cached_property
    def _displayed(self) -> "Results":
        names, twin = self.manifest.display_names, copy(self)
        if all(label == name for label, name in names.items()):
            return self
        twin.derived = {}
        twin.methods = {names[label]: method for label, method in self.methods.items()}
        twin.totals = {(on, names[label]): each for (on, label), each in self.totals.items()}
        twin.remarks = {
            key: Remark(remark.words, Counter({names[k]: n for k, n in remark.units.items()}))
            for key, remark in self.remarks.items()
        }
        twin.comparison, twin.curves = (
            rows.assign(penalty=rows["penalty"].map(names))
            for rows in (self.comparison, self.curves)
        )
        return twin

    @cached_property
    def damaged(self) -> list[Path]:
        """The files of its units that are cut short, and the predictions that are lost."""
        return list(self.store.damaged(self.manifest))

    @property
    def rows(self) -> pd.DataFrame:
        """What results.csv holds."""
        return self.comparison if self.manifest.main == "comparison" else self.curves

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


def once(derive: Callable[[Results], T]) -> Callable[[Results], T]:
    """The files, the report, the terminal and MLflow share one value, and must not change it."""

    @wraps(derive)
    def shared(results: Results) -> T:
        if derive not in results.derived:
            results.derived[derive] = derive(results)
        return cast(T, results.derived[derive])

    return shared


def converged(rows: pd.DataFrame) -> pd.DataFrame:
    """Only these rows enter any mean."""
    return rows[rows["status"].isin(CONVERGED)]
