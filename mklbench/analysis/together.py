"""Several studies on one dataset, and the end of a learning curve, as comparisons."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.comparison import Comparison, comparisons
from mklbench.analysis.results import Results, Totals, converged

# With the data, these decide which rows a repeat trains and tests on.
SPLITTING = ("seed", "split", "test_size", "test_rows")
SPLITTERS = ("mklbench", "numpy", "scikit-learn")


class CurveEnd(Comparison):
    """The methods at the largest size of a dataset's learning curves."""

    @cached_property
    def rows(self) -> pd.DataFrame:
        rows = converged(self.results.curves)
        rows = rows[rows["dataset"] == self.dataset]
        return rows[rows["n_train"] == rows["n_train"].max()]

    @cached_property
    def judged_by(self) -> list[str]:
        return [curves.CLAIMED] if curves.CLAIMED in self.metrics else super().judged_by

    @cached_property
    def totals(self) -> dict[str, Totals]:
        return {}


def main_comparisons(results: Results) -> list[Comparison]:
    """One for each dataset that has any result, of the rows that results.csv holds."""
    part = Comparison if results.manifest.main == "comparison" else CurveEnd
    tried = set(results.rows["dataset"])
    known = {each.dataset: each for each in comparisons(results) if part is Comparison}
    return [known.get(name) or part(results, name) for name in results.datasets if name in tried]


def by_data(studies: dict[str, Results]) -> list[dict[str, Comparison]]:
    """The studies that have each dataset, whatever they call it. Shared datasets come first."""
    found: dict[tuple[str, int], dict[str, Comparison]] = {}
    for name, results in studies.items():
        for comparison in main_comparisons(results):
            data, copy = comparison.info.hash, 0
            while name in found.setdefault((data, copy), {}):  # it has the same data twice
                copy += 1
            found[data, copy][name] = comparison
    return sorted(found.values(), key=len, reverse=True)


def same_splits(first: Comparison, second: Comparison) -> bool:
    def scheme(comparison: Comparison) -> list[object]:
        manifest = comparison.results.manifest
        return [
            comparison.info.hash,
            type(comparison),
            *map(manifest.protocol.get, SPLITTING),
            *map(manifest.versions.get, SPLITTERS),
        ]

    sizes = pd.concat([first.rows, second.rows]).groupby("repeat")[["n_train", "n_test"]].nunique()
    return scheme(first) == scheme(second) and bool(sizes.le(1).all(axis=None))


def shared_score(each: list[Comparison]) -> str:
    """The first study's main score, unless it is missing or means something else in another."""
    first = each[0]
    one_loss = len({comparison.info.loss for comparison in each}) == 1
    alike = [
        name
        for name in first.judged_by
        if all(name in comparison.metrics for comparison in each)
        and (one_loss or name not in ("test_loss", curves.CLAIMED))
    ]
    return alike[0] if alike else first.info.target_type.row_score


def study_method(study: int, method: str) -> str:
    return f"{study} {method}"


@dataclass(frozen=True, eq=False)
class Pooled(Comparison):
    """The methods of studies with the same splits as one field, each named by `study_method`.
    The margins are those of `results`.
    """

    studies: dict[int, Comparison]

    @cached_property
    def rows(self) -> pd.DataFrame:
        return pd.concat(
            each.rows.assign(penalty=[study_method(study, label) for label in each.rows["penalty"]])
            for study, each in self.studies.items()
        )

    @cached_property
    def methods(self) -> list[str]:
        return list(self.rows["penalty"].unique())

    @cached_property
    def judged_by(self) -> list[str]:
        return [shared_score(list(self.studies.values()))]

    @cached_property
    def totals(self) -> dict[str, Totals]:
        return {
            study_method(study, label): totals
            for study, each in self.studies.items()
            for label, totals in each.totals.items()
        }
