"""A stored study, read back as tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from mklbench.objective.problem import CONVERGED
from mklbench.records.columns import COLUMNS, CURVE_COLUMNS, QUANTITIES, of_metric
from mklbench.records.details import Details, Series, Shares, ViewUse
from mklbench.records.manifest import Manifest
from mklbench.records.record import LEADING, TRAILING, Cell, Record, ResultsTable
from mklbench.records.store import Store

T = TypeVar("T")


@dataclass
class Totals:
    """Running totals over the converged repeats of one method on one dataset."""

    first: Details  # those of the first such repeat
    count: int = 0
    selected: Counter[str] = field(default_factory=Counter)
    norms: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    by_class: defaultdict[tuple[str, str], float] = field(
        default_factory=lambda: defaultdict(float)
    )
    views: list[tuple[str, ViewUse]] = field(default_factory=list)
    shares: list[Shares] = field(default_factory=list)
    parts: defaultdict[str, list[Series]] = field(default_factory=lambda: defaultdict(list))

    def add(self, details: Details) -> None:
        """Add one repeat's details to the totals."""
        self.count += 1
        self.selected.update(details.reliance.components.keys())
        for name, norm in details.reliance.components.items():
            self.norms[name] += norm
        for label, norms in details.reliance.classes.items():
            for name, norm in norms.items():
                self.by_class[label, name] += norm
        self.views += details.reliance.views.items()
        if details.shares:
            self.shares.append(details.shares)
        for score, values in details.parts.items():
            self.parts[score].append(values)


@dataclass
class Remark:
    """One kind of remark that units made on a dataset, and how many units made it."""

    words: str  # those of the first unit
    units: Counter[str] = field(default_factory=Counter)  # by method


class Results:
    """A stored study, read back as tables. It needs no plugin and fits nothing.

    Parameters
    ----------
    folder : Path
        The study's folder.
    manifest : Manifest, optional
        A list of the units to read. By default it is the folder's own, which has them all.

    Attributes
    ----------
    rows : DataFrame
        What results.csv holds: `comparison` or `curves`, by the kind of study.
    comparison : DataFrame
        A row for each method, dataset and repeat.
    curves : DataFrame
        A row for each method, dataset, repeat and size of a learning curve.
    problems : DataFrame
        The failed, unconverged and skipped units, counted by dataset, method and status.
    datasets, methods : dict
        What the study knows of each, by its label.
    quantities : dict
        By column: its heading, its title and which way is better. `metrics` has the scores alone.
    missing : int
        The units that have yet to run.
    sound : bool
        Whether every unit has run, and either converged or was skipped.
    """

    def __init__(self, folder: Path, manifest: Manifest | None = None) -> None:
        self.folder = folder
        self.store = Store(folder)
        self.manifest = manifest or self.store.manifest()
        self.datasets = self.manifest.datasets
        self.methods = self.manifest.methods
        self.metrics = dict(self.manifest.metrics)
        self.derived: dict[object, object] = {}  # the cache of `once`, by function
        self.totals: dict[tuple[str, str], Totals] = {}  # by dataset and method
        self.remarks: dict[tuple[str, str], Remark] = {}  # by dataset and kind
        rows: dict[ResultsTable, list[dict[str, Cell]]] = {"comparison": [], "curve": []}
        for _, record in self.store.records(self.manifest.units):
            rows[record.results_table].append(record.row())
            self._gather(record)
        self.quantities = self.metrics | QUANTITIES
        self.comparison = self._table(rows["comparison"], without=CURVE_COLUMNS)
        self.curves = self._table(rows["curve"])
        self.missing = len(self.manifest.units) - len(self.comparison) - len(self.curves)
        self._whole: Results | None = None

    def _gather(self, record: Record) -> None:
        """Take in what a record has beyond its row: new metrics, remarks and details."""
        for name in record.scores - self.metrics.keys():
            self.metrics[name] = of_metric(name)
        for kind, words in record.remarks.items():
            remark = self.remarks.setdefault((record.dataset, kind), Remark(words))
            remark.units[record.penalty] += 1
        if record.results_table == "comparison" and record.converged:
            pair = record.dataset, record.penalty
            self.totals.setdefault(pair, Totals(record.details)).add(record.details)

    def _table(self, rows: list[dict[str, Cell]], without: Collection[str] = ()) -> pd.DataFrame:
        """The rows as a table of every column but `without`, and one for each swept parameter."""
        every = [*LEADING, *self.metrics, *COLUMNS, *TRAILING]
        names = [name for name in every if name not in without]
        if rows:
            table = pd.DataFrame(rows, columns=names)
        else:  # there is nothing to infer the types from
            types = {name: float if name in self.quantities else object for name in names}
            table = pd.DataFrame({name: np.empty(0, kind) for name, kind in types.items()})
        for owner, infos in (("dataset", self.datasets), ("penalty", self.methods)):
            if not any(info.setting for info in infos.values()):
                continue
            settings = pd.DataFrame({label: info.setting for label, info in infos.items()}).T
            for key, values in settings.convert_dtypes().items():
                is_taken = key in every or key in table
                name = f"vary_{key}" if is_taken else key
                all_integers = values.dtype == "Int64" and not values.hasnans
                table[name] = table[owner].map(values).astype(int if all_integers else float)
        return table

    def displayed(self) -> "Results":
        """The same results with each method under its display name.

        Returns
        -------
        Results
            One that all callers share, and so must not change.
        """
        return self._displayed

    @cached_property
    def _displayed(self) -> "Results":
        names = self.manifest.display_names
        if all(label == name for label, name in names.items()):
            return self
        twin = self._twin()
        twin._whole = self._whole.displayed() if self._whole else None
        twin.methods = {names[label]: method for label, method in self.methods.items()}
        twin.totals = {
            (dataset, names[label]): totals for (dataset, label), totals in self.totals.items()
        }
        twin.remarks = {
            key: Remark(remark.words, Counter({names[k]: n for k, n in remark.units.items()}))
            for key, remark in self.remarks.items()
        }
        twin.comparison = self.comparison.assign(penalty=self.comparison["penalty"].map(names))
        twin.curves = self.curves.assign(penalty=self.curves["penalty"].map(names))
        return twin

    def showing(self, methods: Collection[str]) -> "Results":
        """The same results with only some of the methods.

        Its verdicts are still those of the `whole`. Methods that are picked after seeing the scores
        are no family that could be tested by itself.

        Parameters
        ----------
        methods : collection of str
            The labels of the methods to keep.

        Returns
        -------
        Results
        """
        if self.methods.keys() <= set(methods):
            return self
        twin = self._twin()
        twin._whole = self.whole
        twin.methods = {label: each for label, each in self.methods.items() if label in methods}
        twin.totals = {pair: each for pair, each in self.totals.items() if pair[1] in methods}
        twin.remarks = {}
        for key, remark in self.remarks.items():
            units = Counter({label: n for label, n in remark.units.items() if label in methods})
            if units:
                twin.remarks[key] = Remark(remark.words, units)
        twin.comparison = self.comparison[self.comparison["penalty"].isin(twin.methods)]
        twin.curves = self.curves[self.curves["penalty"].isin(twin.methods)]
        return twin

    def _twin(self) -> "Results":
        """A shallow copy, without what was derived from the methods."""
        twin = copy(self)
        twin.derived = {}
        vars(twin).pop("_displayed", None)
        return twin

    @property
    def whole(self) -> "Results":
        """The results of all methods, if these are `showing` some, and else themselves."""
        return self._whole or self

    @property
    def focus(self) -> str | None:
        """The method that the study is about: the one that it names, or else its only penalty."""
        manifest, methods = self.manifest, self.whole.methods
        names = dict(zip(manifest.methods, methods))  # they differ in results that are displayed
        named = [names[label] for label in manifest.study.focus or () if label in names]
        penalties = [label for label, method in methods.items() if method.role == "penalty"]
        candidates = named or penalties
        return candidates[0] if len(candidates) == 1 else None

    @cached_property
    def damaged(self) -> list[Path]:
        """The paths of the units' files that are cut short, and of lost predictions."""
        return list(self.store.damaged(self.manifest))

    @property
    def rows(self) -> pd.DataFrame:
        """What results.csv holds."""
        return self.comparison if self.manifest.main == "comparison" else self.curves

    @property
    def problems(self) -> pd.DataFrame:
        """Failed, unconverged and skipped units, counted by cause."""
        keys = ["dataset", "penalty", "status"]
        columns = [*keys, "reason"]
        rows = pd.concat([self.comparison[columns], self.curves[columns]])
        bad = rows[~rows["status"].isin(CONVERGED)]
        return (
            bad.groupby(keys, sort=False)
            .agg(units=("reason", "size"), reason=("reason", "first"))
            .reset_index()
        )

    @property
    def sound(self) -> bool:
        """Whether every unit has run, and either converged or was skipped."""
        return not self.missing and bool((self.problems["status"] == "skipped").all())


def once(derive: Callable[[Results], T]) -> Callable[[Results], T]:
    """Cache a function of a study's results, so that it runs once for each `Results`.

    The files, the report, the terminal and MLflow share its value, and must not change it.
    """

    @wraps(derive)
    def shared(results: Results) -> T:
        if derive not in results.derived:
            results.derived[derive] = derive(results)
        return cast(T, results.derived[derive])

    return shared


def converged(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of converged units. Only these enter any mean."""
    return rows[rows["status"].isin(CONVERGED)]
