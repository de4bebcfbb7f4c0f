"""The answers to a board's questions, the checks of those, and what to use on each track."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from mklbench.analysis.across import Duel, fewest_for_a_verdict
from mklbench.records.board import ERROR, Question, Track
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.standings import Leaderboard

TOO_FEW = "too few datasets"  # in place of a verdict
HALVES = ("the first half of the splits", "the second half of the splits")


class Tests(NamedTuple):
    """Some methods against one rival, tested as a family."""

    duels: list[Duel]  # of those that are shown, the best ranked first
    n_datasets: int
    needs: int  # the fewest datasets that could give a verdict

    @property
    def can_decide(self) -> bool:
        return self.n_datasets >= self.needs

    @property
    def best(self) -> Duel:
        """The duel that answers whether any beats the rival: the first that does, or the first."""
        return next((duel for duel in self.duels if duel.verdict == "ahead"), self.duels[0])

    @property
    def verdict(self) -> str:
        return self.best.verdict if self.can_decide else TOO_FEW


class Finding(NamedTuple):
    """A question with its tests on all the results, and again on changed ones."""

    question: Question
    tests: Tests
    checks: dict[str, Tests]  # by what was changed
    unchecked: list[str]  # the changes for which the study has no results

    @property
    def failed_checks(self) -> list[str]:
        """The changes under which the verdict is another."""
        verdict = self.tests.verdict
        return [change for change, tests in self.checks.items() if tests.verdict != verdict]


def against(ranks: Ranks, methods: list[str], rival: str) -> Tests:
    """Test these methods against one rival."""
    family = [(name, rival) for name in ranks.best_first if name in methods and name != rival]
    return Tests(ranks.duels(family), ranks.n_sources, fewest_for_a_verdict(max(len(family), 1)))


@lru_cache(maxsize=2)  # the terminal, the page and each table ask for them
def findings(leaderboard: Leaderboard) -> list[Finding]:
    """Answer and check each of the board's questions that the study has the results for."""
    tracks = {track.name: ranks for track, ranks in leaderboard.tracks.items()}
    found = []
    for question in leaderboard.board.questions:
        ranks = tracks.get(question.track) if question.track else leaderboard.overall
        tests = _tests(leaderboard, question, ranks) if ranks else None
        if not (ranks and tests):
            continue
        checks, unchecked = {}, []
        # Where no verdict is possible, no check could fail.
        for change, changed in _changes(leaderboard, question, ranks) if tests.can_decide else ():
            again = _tests(leaderboard, question, changed) if changed else None
            if again and again.n_datasets == tests.n_datasets:
                checks[change] = again
            else:
                unchecked.append(change)
        found.append(Finding(question, tests, checks, unchecked))
    return found


def _changes(
    leaderboard: Leaderboard, question: Question, ranks: Ranks
) -> Iterator[tuple[str, Ranks | None]]:
    """Each change under which a verdict should hold, with the ranks under it if there are any."""
    yield from zip(HALVES, ranks.halves)
    for track in leaderboard.board.tracks:
        if track.variant_of and track.variant_of == question.track:
            yield track.about, leaderboard.variants.get(track)


def _tests(leaderboard: Leaderboard, question: Question, ranks: Ranks) -> Tests | None:
    """A question's tests, or None unless these ranks have its methods and some of its datasets."""
    plain_name = leaderboard.board.plain_name
    if question.datasets:
        ranks = ranks.on([name for name in ranks.datasets if plain_name(name) in question.datasets])
    if question.score != ERROR:
        ranks = ranks.by(question.score)
    rival, *asked = (
        leaderboard.names.get(each, "") for each in (question.rival, *question.methods)
    )
    if not (ranks.datasets and {rival, *asked} <= set(ranks.whole.methods)):
        return None
    if not asked:  # a question that names no methods is about every penalty
        asked = [name for name, method in leaderboard.methods.items() if method.role == "penalty"]
    tests = against(ranks, asked, rival)
    return tests if tests.duels else None


class Lead(NamedTuple):
    """How far the method that ranks first is ahead of a rival."""

    rival: str
    error_saved: float
    verdict: str
    holds: bool  # whether each half of the splits gives that verdict too

    @property
    def doubt(self) -> str:
        """Why the lead is not to be relied on, or "" if it is clear."""
        if self.verdict != "ahead":
            return self.verdict
        return "" if self.holds else "not settled: half of the splits do not confirm it"


class Advice(NamedTuple):
    """What to use on one track."""

    track: Track
    ranks: Ranks
    first: str
    over_reference: Lead | None  # None if it is the reference
    over_others: Lead | None  # the best alternative or, if it is one, the best that is none


@lru_cache(maxsize=2)
def advice(leaderboard: Leaderboard) -> list[Advice]:
    """The first method on each track, with its leads."""
    alternatives = [leaderboard.names.get(label) for label in leaderboard.board.alternatives]
    found = []
    for track, ranks in leaderboard.tracks.items():
        first, reference = ranks.best_first[0], leaderboard.reference
        is_alternative = first in alternatives
        like = [name for name in ranks.best_first if (name in alternatives) == is_alternative]
        others = [name for name in ranks.best_first if name not in like]
        over_reference = None if first == reference else _lead(ranks, ranks.best_first, [reference])
        found.append(Advice(track, ranks, first, over_reference, _lead(ranks, like, others)))
    return found


def _lead(ranks: Ranks, methods: list[str], rivals: list[str]) -> Lead | None:
    """The lead of the first of `methods` over the first of `rivals`, or None if that is not shown.

    It was picked from `methods` by these same results, so its verdict allows for all of them.
    """
    if not (rivals and rivals[0] in ranks.methods):
        return None

    def duel_on(some: Ranks) -> Duel:
        tests = against(some, methods, rivals[0])
        (duel,) = (duel for duel in tests.duels if duel.first == methods[0])
        return duel if tests.can_decide else duel._replace(verdict=TOO_FEW)

    duel = duel_on(ranks)
    holds = all(duel_on(half).verdict == duel.verdict for half in ranks.halves)
    return Lead(rivals[0], duel.error_saved, duel.verdict, holds)
