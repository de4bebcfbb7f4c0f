"""Scores and standings along the dials of `--vary`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mklbench.analysis.comparison import Comparison
from mklbench.analysis.results import Results


def _keys(settings: Iterable[Mapping[str, float]]) -> list[str]:
    return list(dict.fromkeys(key for setting in settings for key in setting))


@dataclass(frozen=True, eq=False)
class Sweep:
    """The comparisons on one dataset's variants. A dial is the design's, or some methods'."""

    family: str
    cells: list[Comparison]

    @property
    def results(self) -> Results:
        return self.cells[0].results

    @cached_property
    def design_dials(self) -> list[str]:
        return _keys(cell.info.setting for cell in self.cells)

    @cached_property
    def method_dials(self) -> list[str]:
        return _keys(method.setting for method in self.results.methods.values())

    @property
    def metrics(self) -> list[str]:
        names = (self.cells[0].headline, "support_f1")
        return [name for name in names if any(name in cell.metrics for cell in self.cells)]

    def means(self, metric: str) -> pd.DataFrame:
        """For each variant and method: the dials, the mean and its interval."""
        methods = self.results.methods
        return pd.DataFrame(
            {
                **cell.info.setting,
                **methods[label].setting,
                "penalty": label,
                "mean": cell.summary.loc[(metric, label), "mean"],
                **dict(zip(("low", "high"), cell.interval(metric, label))),
            }
            for cell in self.cells
            if metric in cell.metrics
            for label in cell.having(metric)
        )

    def standings(self, metric: str) -> pd.DataFrame:
        """For each variant: the dials, the leading penalty, those level with it and the rest."""
        found = ((cell, cell.standing(metric)) for cell in self.cells)
        return pd.DataFrame(cell.info.setting | vars(each) for cell, each in found if each)


def sweeps(each: list[Comparison]) -> list[Sweep]:
    families = dict.fromkeys(comparison.info.family for comparison in each)
    found = (Sweep(name, [c for c in each if c.info.family == name]) for name in families)
    return [sweep for sweep in found if sweep.design_dials or sweep.method_dials]
