"""Scores and standings along the dials of a sweep, which are the parameters that `--vary` sets."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mklbench.analysis.comparison import Comparison
from mklbench.analysis.results import Results


def _dials(settings: Iterable[Mapping[str, float]]) -> list[str]:
    """The names of the parameters in any of the settings, each once."""
    return list(dict.fromkeys(key for setting in settings for key in setting))


@dataclass(frozen=True, eq=False)
class Sweep:
    """The comparisons on the variants of one dataset, with one variant for each setting.

    A dial is a parameter either of the design or of some of the methods.
    """

    family: str
    cells: list[Comparison]  # one for each variant

    @property
    def results(self) -> Results:
        return self.cells[0].results

    @cached_property
    def design_dials(self) -> list[str]:
        return _dials(cell.info.setting for cell in self.cells)

    @cached_property
    def method_dials(self) -> list[str]:
        return _dials(method.setting for method in self.results.methods.values())

    @property
    def metrics(self) -> list[str]:
        """The main score, and support F1 if any variant has it."""
        names = (self.cells[0].headline, "support_f1")
        return [name for name in names if any(name in cell.metrics for cell in self.cells)]

    def means(self, metric: str) -> pd.DataFrame:
        """A row for each variant and method: the dials, the mean and its interval."""
        rows = []
        for cell in self.cells:
            if metric not in cell.metrics:
                continue
            for label in cell.having(metric):
                dials = cell.info.setting | self.results.methods[label].setting
                mean = cell.mean(metric, label)
                low, high = cell.interval(metric, label)
                rows.append({**dials, "penalty": label, "mean": mean, "low": low, "high": high})
        return pd.DataFrame(rows)

    def references(self, dial: str) -> dict[str, str]:
        """By each method, the one that its differences along a dial are taken from.

        Along a method's dial, that is the method itself at the dial's least value. Along a design's
        it is the study's focus, or else its first baseline, or else its first method.
        """
        methods = self.results.methods
        if dial in self.design_dials:
            baselines = [label for label, method in methods.items() if method.role == "baseline"]
            return dict.fromkeys(methods, self.results.focus or [*baselines, *methods][0])
        varied = [label for label, method in methods.items() if dial in method.setting]
        ascending = sorted(varied, key=lambda label: methods[label].setting[dial])
        variants = defaultdict(list)  # of each method
        for label in ascending:
            variants[methods[label].without(dial, label)].append(label)
        return {label: labels[0] for labels in variants.values() for label in labels}

    def differences(self, metric: str, dial: str) -> pd.DataFrame:
        """Like `means`, with each method's tested difference from its reference along the dial."""
        rows = []
        for cell in self.cells:
            contest = cell.contests.get(metric)
            for label, reference in self.references(dial).items():
                if contest and contest.tests(label, reference):
                    pair = contest.pair(label, reference)
                    dials = cell.info.setting | self.results.methods[label].setting
                    ends = {"mean": pair.difference, "low": pair.low, "high": pair.high}
                    rows.append({**dials, "penalty": label, **ends})
        return pd.DataFrame(rows)

    def standings(self, metric: str) -> pd.DataFrame:
        """A row for each variant: the dials, the leader, those level and those behind."""
        rows = []
        for cell in self.cells:
            standing = cell.standings.get(metric)
            if standing:
                rivals = {"level": standing.level, "behind": standing.behind}
                rows.append({**cell.info.setting, "leader": standing.leader, **rivals})
        return pd.DataFrame(rows)


def sweeps(comparisons: list[Comparison]) -> list[Sweep]:
    """Gather the comparisons into a sweep for each dataset. One with no dial is left out."""
    by_family: dict[str, list[Comparison]] = {}
    for comparison in comparisons:
        by_family.setdefault(comparison.info.family, []).append(comparison)
    candidates = [Sweep(family, cells) for family, cells in by_family.items()]
    return [sweep for sweep in candidates if sweep.design_dials or sweep.method_dials]
