"""Several studies on one dataset, and the end of a learning curve, as comparisons."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.comparison import Comparison, comparisons
from mklbench.analysis.contest import Pair
from mklbench.analysis.results import Results, Totals, converged

# With the data, these decide which rows a repeat trains and tests on.
SPLITTING = ("seed", "split", "test_size", "test_rows")  # settings of the protocol
SPLITTERS = ("mklbench", "numpy", "scikit-learn")  # packages, by their versions
Pairs = dict[tuple[str, int], Pair]  # by a method's label, and the number of its study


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
    """A comparison of what results.csv holds, for each dataset that has any result."""
    tried = set(results.rows["dataset"])
    names = [name for name in results.datasets if name in tried]
    if results.manifest.main != "comparison":
        return [CurveEnd(results, name) for name in names]
    known = {comparison.dataset: comparison for comparison in comparisons(results)}
    return [known.get(name) or Comparison(results, name) for name in names]


def by_data(studies: dict[str, Results]) -> list[dict[str, Comparison]]:
    """For each distinct dataset, its comparison in each study that has it, by the study's name.

    Datasets are matched by their content, not their names. The most widely shared come first.
    """
    by_hash: dict[tuple[str, int], dict[str, Comparison]] = {}
    for name, results in studies.items():
        for comparison in main_comparisons(results):
            data = comparison.info.hash
            occurrence = 0  # a study may have the same data twice
            while name in by_hash.get((data, occurrence), {}):
                occurrence += 1
            by_hash.setdefault((data, occurrence), {})[name] = comparison
    return sorted(by_hash.values(), key=len, reverse=True)


def same_splits(first: Comparison, second: Comparison) -> bool:
    """Whether two studies trained and tested on the same rows in each repeat."""

    def splitting(comparison: Comparison) -> list[object]:
        manifest = comparison.results.manifest
        return [
            comparison.info.hash,
            type(comparison),
            *map(manifest.protocol.get, SPLITTING),
            *map(manifest.versions.get, SPLITTERS),
        ]

    sizes = pd.concat([first.rows, second.rows]).groupby("repeat")[["n_train", "n_test"]].nunique()
    same_sizes = bool(sizes.le(1).all(axis=None))
    return splitting(first) == splitting(second) and same_sizes


def shared_score(compared: list[Comparison]) -> str:
    """The first of the first study's main scores that all studies have, or else accuracy or MSE.

    A score that depends on the loss counts only if all studies have the same loss.
    """
    first = compared[0]
    one_loss = len({comparison.info.loss for comparison in compared}) == 1
    alike = [
        name
        for name in first.judged_by
        if all(name in comparison.metrics for comparison in compared)
        and (one_loss or name not in ("test_loss", curves.CLAIMED))
    ]
    return alike[0] if alike else first.info.target_type.row_score


def pooled_label(study: int, method: str) -> str:
    """A method's label among those of several studies."""
    return f"{study} {method}"


@dataclass(frozen=True, eq=False)
class Pooled(Comparison):
    """The methods of studies with the same splits as one field, each under its `pooled_label`.

    The margins are those of `results`.
    """

    studies: dict[int, Comparison]

    @cached_property
    def rows(self) -> pd.DataFrame:
        return pd.concat(
            each.rows.assign(penalty=[pooled_label(study, label) for label in each.rows["penalty"]])
            for study, each in self.studies.items()
        )

    @cached_property
    def methods(self) -> list[str]:
        return list(self.rows["penalty"].unique())

    def _family(self, methods: list[str]) -> list[tuple[str, str]]:
        """Each later method with itself in the first study, or if it is new, with all of those."""
        pairs = [
            (pooled_label(study, label), pooled_label(self._base, rival))
            for label, study in self._later()
            for rival in ([label] if label in self._first_methods else self._first_methods)
        ]
        return [pair for pair in pairs if set(pair) <= set(methods)]

    @cached_property
    def judged_by(self) -> list[str]:
        return [shared_score(list(self.studies.values()))]

    @cached_property
    def totals(self) -> dict[str, Totals]:
        return {
            pooled_label(study, label): totals
            for study, each in self.studies.items()
            for label, totals in each.totals.items()
        }

    @property
    def _base(self) -> int:
        """The number of the first study."""
        return next(iter(self.studies))

    @property
    def _first_methods(self) -> list[str]:
        return self.studies[self._base].methods

    def _later(self) -> list[tuple[str, int]]:
        """The label and the study of each method outside the first study."""
        _, *later = self.studies.items()
        return [(label, study) for study, each in later for label in each.methods]

    def _against(self, metric: str, rivals: dict[tuple[str, int], str]) -> Pairs:
        """Later methods against those of the first study that `rivals` names, where tested."""
        contest = self.contests[metric]
        pairs = {
            (label, study): (pooled_label(study, label), pooled_label(self._base, rival))
            for (label, study), rival in rivals.items()
        }
        return {at: contest.pair(*pair) for at, pair in pairs.items() if contest.tests(*pair)}

    def from_itself(self, metric: str) -> Pairs:
        """Each later method against itself in the first study."""
        return self._against(metric, {(label, study): label for label, study in self._later()})

    def first_leader(self, metric: str) -> str | None:
        """The label of the first study's best method, or None if none of them has this score."""
        contest = self.contests[metric]
        labels = {pooled_label(self._base, label): label for label in self._first_methods}
        entered = [name for name in labels if name in contest.methods]
        return labels[contest.standing(entered).leader] if entered else None

    def from_leader(self, metric: str) -> Pairs:
        """Each method that the first study lacks, against that study's leader."""
        leader = self.first_leader(metric)
        new = [(label, study) for label, study in self._later() if label not in self._first_methods]
        return self._against(metric, dict.fromkeys(new, leader)) if leader else {}
