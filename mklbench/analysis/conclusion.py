"""What a comparison comes to, in at most three short lines. They only word its verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mklbench.analysis.comparison import Comparison
from mklbench.analysis.contest import Standing
from mklbench.analysis.findings import MOST_NAMED, listed, some
from mklbench.records.columns import limits

MOST_LINES = 3
MOST_ADVISED = 200  # repeats
HOW_SURE = (
    "Brackets give 95% intervals that hold together for all of a dataset's comparisons. "
    "A point is 0.01. Undecided does not mean equal."
)


def lines(comparison: Comparison) -> list[str]:
    """What to use and by how much it leads, what is behind it, and what is level with it.

    The first line stands alone. All the verdicts are in the main score, so they are one family.
    """
    metric = comparison.headline
    if metric not in comparison.metrics:
        return ["No method has a score."]
    if metric not in comparison.contests:
        (label,) = comparison.having(metric)
        title = comparison.results.quantities[metric].title
        return [f"Only {label} has a score: its {title} is {comparison.mean(metric, label):#.3g}."]
    if len(comparison.scores(metric)) < 2:
        if comparison.info.resampling == "fixed":
            return ["One group of test rows cannot show whether the methods differ."]
        return ["One repeat cannot show whether the methods differ; raise --repeats."]
    wording = _Wording(comparison)
    on_decoys = list(wording.decoys())
    return [*list(wording.lines())[: MOST_LINES - len(on_decoys)], *on_decoys]


def two_digits(value: float) -> str:
    """A number to two digits, without an exponent unless it is extreme."""
    return f"{float(f'{value:.2g}') + 0.0:g}"  # adding 0.0 turns -0 into 0


@dataclass(frozen=True)
class _Unit:
    """A unit in which a reader can picture a difference of scores."""

    size: float  # in the score's own units
    singular: str = ""
    plural: str = ""

    def number(self, difference: float) -> str:
        return two_digits(difference / self.size)

    def bound(self, difference: float) -> str:
        """An amount above 0, rounded up so that it still bounds the difference."""
        last_digit = self.size * 10 ** (np.floor(np.log10(difference / self.size)) - 1)
        return self.amount(np.ceil(difference / last_digit) * last_digit)

    def amount(self, difference: float) -> str:
        number = self.number(difference)
        return number + (self.singular if number == "1" else self.plural)


@dataclass(frozen=True, eq=False)
class _Wording:
    """The sentences on a comparison in which two methods or more have the main score."""

    comparison: Comparison

    @property
    def metric(self) -> str:
        return self.comparison.headline

    @property
    def title(self) -> str:
        return self.comparison.results.quantities[self.metric].title

    @cached_property
    def standing(self) -> Standing:
        return self.comparison.standings[self.metric]

    def lines(self) -> Iterator[str]:
        """The opening that fits, then the rest of the standing, then what the choice keeps."""
        standing = self.standing
        unbeaten = self._unbeaten_baseline()
        if unbeaten:
            yield self._nothing_beats(unbeaten)
            yield from self._behind()
        elif standing.judged("ahead"):
            yield self._focus_is_beaten()
            yield from self._behind()
        elif standing.behind:
            yield self._use_anchor()
            if len(standing.behind) > 1:  # a lone one has just been named
                yield from self._behind()
        else:
            yield self._nothing_beats(standing.anchor)
        yield from self._level()
        yield from self._kept()

    # Sizes

    def _unit(self, base: str) -> _Unit:
        """Points for a score that ends at 1, and percent of the mean of `base` for an error."""
        least, most = limits(self.metric)
        if most == 1:
            return _Unit(0.01, " point", " points")
        mean = self.comparison.mean(self.metric, base)
        if least == 0 and mean > 0:
            return _Unit(mean / 100, "%", "%")
        return _Unit(1.0)

    def _gains(self, first: str, second: str) -> tuple[float, float, float]:
        """How much better the first method is than the second, and the ends of that interval."""
        contest = self.comparison.contests[self.metric]
        in_order = (first, second) if contest.rules.sign > 0 else (second, first)
        pair = contest.pair(*in_order)
        return pair.difference, pair.low, pair.high

    def _lead(self, first: str, second: str, score: str = "") -> str:
        """The size of a lead with its interval, as in "2.1 points in AUC (0.4 to 3.8)"."""
        gain, low, high = self._gains(first, second)
        unit = self._unit(second)
        words = f"{unit.amount(gain)}{score} ({unit.number(low)} to {unit.number(high)})"
        if gain < self.comparison.contests[self.metric].rules.margin:
            words += ", which may be negligible"
        return words

    # Openings

    @cached_property
    def _baselines(self) -> list[str]:
        """The baselines that have the score, in the study's order."""
        methods = self.comparison.results.methods
        having = self.comparison.having(self.metric)
        return [label for label in having if methods[label].role == "baseline"]

    def _rivals(self, label: str) -> list[str]:
        """The methods that were tested against this one, the best first."""
        contest = self.comparison.contests[self.metric]
        return [other for other in self.standing.ranks if contest.tests(other, label)]

    def _unbeaten_baseline(self) -> str | None:
        """The baseline without features if nothing is ahead of it, or else the first one if so.

        In a study about one method, a baseline that beats it is the finding instead.
        """
        methods = self.comparison.results.methods
        contest = self.comparison.contests[self.metric]
        featureless = [label for label in self._baselines if methods[label].featureless]
        with_features = [label for label in self._baselines if label not in featureless]
        if self.standing.judged("ahead") or self.standing.winner:
            return next((label for label in featureless if label == self.standing.winner), None)
        for label in (*featureless, *with_features[:1]):
            if all(contest.verdict(rival, label) != "ahead" for rival in self._rivals(label)):
                return label
        return None

    def _nothing_beats(self, label: str) -> str:
        """That no method is ahead of this one, and the most by which any could be."""
        rivals = self._rivals(label)
        most = float(np.max([self._gains(rival, label)[2] for rival in rivals]))
        margin = self.comparison.contests[self.metric].rules.margin
        unit = self._unit(label)
        none = "No method" if self.comparison.whole is self.comparison else "No method here"
        subject, verb = (rivals[0], "is not") if len(rivals) == 1 else (none, "is")
        is_featureless = self.comparison.results.methods[label].featureless
        name = "a constant" if is_featureless else label
        bounded = f"{subject} {verb} more than {unit.amount(margin)} better than {name}"
        unproven = f"{subject} {verb} shown to beat {name}"
        if is_featureless and self.comparison.info.covariates:
            bounded = f"No view or feature adds more than {unit.amount(margin)} to the covariates"
            unproven = "No view or feature is shown to add to the covariates"
        if most <= margin:
            return f"{bounded} in {self.title}."
        if np.isnan(most):
            return f"{unproven} in {self.title}; there are too few repeats to tell."
        best = max(rivals, key=lambda rival: self._gains(rival, label)[0])
        if self._gains(best, label)[0] > margin and not is_featureless:
            return self._unconfirmed(best, label)
        return f"{unproven} in {self.title}; any gain is under {unit.bound(most)}."

    def _unconfirmed(self, first: str, second: str) -> str:
        """A lead that would matter, if it were shown to be real."""
        comparison = self.comparison
        evidence = f"{len(comparison.scores(self.metric))} repeats"
        if comparison.info.resampling == "fixed":
            evidence = "these test rows"
        elif np.isinf(comparison.contests[self.metric].pair(first, second).repeats_needed):
            evidence = f"{comparison.info.rows:,} rows"
        lead = self._lead(first, second, f" in {self.title}")
        doubt = f"but {evidence} cannot confirm it"
        return f"No clear winner: {first} leads {second} by {lead}, {doubt}."

    def _focus_is_beaten(self) -> str:
        """That the method which the study is about has lost, to whom and by how much."""
        focus = self.standing.anchor
        ahead = self.standing.judged("ahead")
        lead = self._lead(ahead[0], focus, f" in {self.title}")
        return f"{focus} is behind {some(ahead)}: {ahead[0]} leads it by {lead}."

    def _use_anchor(self) -> str:
        """What to use, with its lead over the first baseline that it beats, or else the nearest."""
        standing = self.standing
        beaten_baselines = [label for label in self._baselines if label in standing.behind]
        rival = (beaten_baselines or standing.behind)[0]
        lead = self._lead(standing.anchor, rival, f" in {self.title}")
        level = standing.judged("equivalent", "undecided")
        if standing.anchor not in standing.leaders:  # the study is about it
            return f"{standing.anchor} beats {rival} by {lead}, but {standing.leader} leads."
        doubt = ""
        if level:
            named = listed(level) if len(level) < MOST_NAMED else f"{len(level)} others"
            doubt = f"; {named} may match it"
        return f"Use {standing.anchor} on these data: it beats {rival} by {lead}{doubt}."

    # The rest of the standing

    @cached_property
    def _anchor_is_named(self) -> bool:
        """Whether the reader knows the anchor, from the opening or as the study's focus."""
        anchor = self.standing.anchor
        return self._unbeaten_baseline() in (None, anchor) or anchor == self.comparison.focus

    def _behind(self) -> Iterator[str]:
        """The methods that are behind the anchor, and its lead over the best of them."""
        anchor, behind = self.standing.anchor, self.standing.judged("behind")
        if not behind:
            return
        subject = anchor if self._anchor_is_named else f"The leader, {anchor},"
        lead = self._lead(anchor, behind[0])
        if len(behind) == 1:
            yield f"{subject} beats {behind[0]} by {lead}."
        elif len(behind) <= MOST_NAMED:
            yield f"{subject} beats {listed(behind)}, the nearest by {lead}."
        else:
            counted = f"{len(behind)} of {len(self.standing.pairs)} rivals"
            yield f"{subject} beats {counted}, the nearest ({behind[0]}) by {lead}."

    def _level(self) -> Iterator[str]:
        """The methods that are equivalent to the anchor, and those that are undecided."""
        standing = self.standing
        unit = self._unit(standing.anchor)
        anchor = standing.anchor
        if not (self._anchor_is_named or standing.judged("behind")):
            anchor = f"the leader, {anchor}"
        clauses = []
        equivalent = standing.judged("equivalent")
        if equivalent:
            margin = unit.amount(standing.pairs[equivalent[0]].margin)
            clauses.append(f"Within a negligible {margin} of {anchor}: {some(equivalent)}.")
        undecided = standing.judged("undecided")
        if undecided and equivalent:  # the line has no room for their range
            clauses.append(f"Undecided: {some(undecided)}.")
        elif undecided:
            clauses.append(
                f"Undecided against {anchor}: {some(undecided)}{self._range(undecided)}."
            )
        if clauses:
            yield " ".join(clauses)

    def _range(self, undecided: list[str]) -> str:
        """How much worse or better the undecided could be, and the repeats to settle half."""
        standing = self.standing
        _, lows, highs = np.transpose([self._gains(each, standing.anchor) for each in undecided])
        if np.isnan(lows).any():
            return ""
        unit = self._unit(standing.anchor)
        extent = f"between {unit.amount(-lows.min())} worse and {unit.amount(highs.max())} better"
        if len(undecided) > 1:
            extent = f"each {extent}"
        needed = float(np.median([standing.pairs[each].repeats_needed for each in undecided]))
        advice = f"; try {two_digits(needed)} repeats" if needed <= MOST_ADVISED else ""
        return f" ({extent}{advice})"

    def _kept(self) -> Iterator[str]:
        """How sparse the anchor is, where the data show whether it keeps the right kernels."""
        comparison, anchor = self.comparison, self.standing.anchor
        means = comparison.summary["mean"].xs(anchor, level="penalty")
        if "n_selected" in means and "support_f1" in means:
            kept = f"{anchor} keeps {means['n_selected']:.1f} of {len(comparison.info.kernels):,}"
            yield f"{kept} kernels, with a support F1 of {means['support_f1']:.2f}."

    def decoys(self) -> Iterator[str]:
        """The methods that keep the fewest decoys, and what the anchor keeps, as plain means."""
        comparison, anchor = self.comparison, self.standing.anchor
        if "decoys_kept" not in comparison.metrics:
            return
        means = comparison.summary["mean"]["decoys_kept"]
        fewest = means.nsmallest(MOST_NAMED)
        counts = ", ".join(f"{label} {mean:.1f}" for label, mean in fewest.items())
        words = f"Fewest of the {comparison.info.decoys:,} decoys kept, on average: {counts}"
        if anchor in means and anchor not in fewest:
            words += f"; {anchor} keeps {means[anchor]:.1f}"
        yield f"{words}."
