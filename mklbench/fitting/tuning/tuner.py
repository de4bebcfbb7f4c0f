"""Choosing lam and the other parameters on held-out rows, alike for every penalty.

A *variant* is the penalty with one setting of its other parameters. Each gets a search along lam.
The leader's grid is then widened, its rank raised and its lam refined.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from cvxpy.error import DCPError

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.progress import announce
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.fit import Fit, Guess
from mklbench.fitting.fitter import Fitter
from mklbench.fitting.intervals import Intervals
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.cliffs import is_foreseen
from mklbench.fitting.tuning.folds import Fold
from mklbench.fitting.tuning.lam_search import PLAINLY, LamSearch, first_best
from mklbench.fitting.tuning.target_scale import unit_free
from mklbench.kernels.rank_limits import RankLimits
from mklbench.objective.penalty import Penalty

CONTENDING = 0.03  # a variant whose loss is within this share of the least is refined
FURTHER = 2  # values of a parameter that may be tried beyond an end of its grid


@dataclass(frozen=True, eq=False)
class Tuning:
    """What tuning tried and chose. A variant with fewer lams than another is padded with NaN."""

    variants: Sequence[Penalty]
    lams: Array  # (variants, lams), falling
    costs: Array  # (variants, lams, folds); smaller is better
    errors: Array  # (variants, lams) the standard errors of the mean costs
    best: tuple[int, int]  # (variant, lam)
    at_edge: bool  # the best lam is the smallest, and the path was still improving there
    limits: RankLimits | None  # on the kernels' ranks, if they have grown
    rank_is_enough: bool  # higher ones would predict no better
    calibration: Calibration | None
    intervals: Intervals | None  # of a regression
    unconverged: int  # the number of fits in the folds that fell short
    guesses: Sequence[Guess]  # for the final fit, if a fold has fitted the same factors

    @property
    def penalty(self) -> Penalty:
        """The chosen variant."""
        return self.variants[self.best[0]]

    @property
    def lam(self) -> float:
        """The chosen lam."""
        return float(self.lams[self.best])

    @property
    def path(self) -> Array:
        """The values of lam that the best variant was tried at."""
        lams = self.lams[self.best[0]]
        return np.asarray(lams[~np.isnan(lams)])

    @property
    def within_one_error(self) -> int:
        """The position of the largest lam whose cost is within one standard error of the best."""
        means = np.nanmean(self.costs[self.best[0], : len(self.path)], axis=1)
        return int(np.argmax(means <= means[self.best[1]] + self.errors[self.best]))

    def fit(self, training: Training, fitter: Fitter) -> Fit:
        """Fit the chosen setting on all training rows."""
        limits = self.limits
        if not self.rank_is_enough:  # the folds have fewer rows, and may have needed no cut
            limits = training.higher_limits(training.space(self.penalty, limits)) or limits
        stop = training.model_spec.options.stop
        announce("fitting all rows")
        guesses = self.guesses if limits == self.limits else ()
        fit = fitter.solve_near(training, self.penalty, self.lam, stop, limits, guesses)
        return replace(fit, calibration=self.calibration, rank_is_enough=self.rank_is_enough)


def tune(training: Training, folds: Sequence[Fold], penalty: Penalty, fitter: Fitter) -> Tuning:
    """Choose the penalty's lam, and those of its parameters that the user has not set."""
    variants = penalty.variants(training.model_spec.kernels)
    tuner = _Tuner(training, folds, variants, fitter)
    for variant in unit_free(training, variants, tuner.grid_rows):
        tuner.searches.append(tuner.search(variant))
    tuner.refine_contenders()
    for parameter, values in penalty.grid.items():
        if parameter not in penalty.given:
            tuner.widen(parameter, values)
    return tuner.conclude()


class _Tuner:
    """The searches along lam so far, one for each variant, and the steps that add to them."""

    def __init__(
        self, training: Training, folds: Sequence[Fold], variants: Sequence[Penalty], fitter: Fitter
    ) -> None:
        self.training = training
        self.folds = folds
        self.fitter = fitter
        self.searches: list[LamSearch] = []
        self.largest_fold = max((fold.training for fold in folds), key=lambda rows: len(rows.data))
        # The grids of lam come from all rows, unless each variant has kernels of its own. Those
        # cost as much to factor on all rows as in all folds, and only the winner needs that.
        self.grid_rows = self.largest_fold if _have_own_kernels(training, variants) else training

    @property
    def leader(self) -> LamSearch:
        """The search whose best attempt costs least."""
        bests = [search.best for search in self.searches]
        return self.searches[bests.index(first_best(bests))]

    def search(self, variant: Penalty) -> LamSearch:
        """Search a variant's grid of lam, guided by the leader if there is one yet."""
        lams = self.fitter.lams(self.grid_rows, variant)
        search = LamSearch(self.folds, variant, self.fitter)
        return search.descend(lams, self.leader if self.searches else None)

    def refine_contenders(self) -> None:
        """Try one more lam for the leader, and for each variant that is close behind."""
        leader = self.leader
        least_loss = min(search.best.loss for search in self.searches)
        for search in self.searches:
            if search is leader or search.best.loss <= (1 + CONTENDING) * least_loss:
                search.refine(sides=1)

    def widen(self, parameter: str, grid: Sequence[object]) -> None:
        """Go past the end of a parameter's grid, for as long as that plainly does better."""
        for value in _beyond(grid, getattr(self.leader.penalty, parameter)):
            if not self._leads_plainly(parameter):
                return
            try:
                further = self.search(self.leader.penalty.but(**{parameter: value})).refine()
            except (InputError, DCPError):  # the penalty's own checks say where a range ends
                return
            # The author's grid is a prior, which a lead within the noise does not outweigh.
            if not further.best.beats(self.leader.best):
                return
            self.searches.append(further)

    def conclude(self) -> Tuning:
        """Finish the leader's search: fill in its top, raise its rank and refine its lam.

        If the final fit then falls over a cliff, refuse that lam and begin again with the new
        leader.
        """
        while True:
            leader = self.leader
            chosen, rank_is_enough = self._with_enough_rank(leader.climb())
            self.searches[self.searches.index(leader)] = chosen.refine()
            tuning = _summary(self.searches, chosen, rank_is_enough)
            if not chosen.has_cliffs:
                return tuning
            if is_foreseen(tuning.fit(self.training, self.fitter), chosen.best.fits):
                return tuning
            chosen.refuse(chosen.best)

    def _leads_plainly(self, parameter: str) -> bool:
        """Whether the leader's value of a parameter does better than all its other values."""
        leader = self.leader
        value = getattr(leader.penalty, parameter)
        rivals = [search for search in self.searches if getattr(search.penalty, parameter) != value]
        # To ask for a lead of one standard error here would miss settings of lower loss.
        return all(leader.best.loss < (1 - PLAINLY / 2) * rival.best.loss for rival in rivals)

    def _with_enough_rank(self, search: LamSearch) -> tuple[LamSearch, bool]:
        """Raise the rank of the kernels that are cut, for as long as that predicts better.

        Returns the best search, and whether a higher rank was found not to help.
        """
        copies = len(self.folds) + 2  # of the factors, for which there must be memory
        while search.best.is_cut:
            wanted = search.wanting_rank()
            if not len(wanted):
                return search, True
            space = self.largest_fold.space(search.penalty, search.limits)
            limits = self.largest_fold.higher_limits(space, wanted, copies)
            if limits is None:
                break
            # A richer space has its best lam nearby or lower, so start one step above the best.
            lams = self.fitter.lams(self.grid_rows, search.penalty)
            above_best = int(np.sum(lams > search.best.lam))
            first = min(max(above_best - 1, 0), len(lams) - 2)
            richer = LamSearch(self.folds, search.penalty, self.fitter, limits)
            richer.descend(lams[first:]).refine()
            if richer.best.loss > (1 - PLAINLY) * search.best.loss:
                return search, True
            search = richer
        return search, False


def _have_own_kernels(training: Training, variants: Sequence[Penalty]) -> bool:
    """Whether each variant brings kernels of its own, which must be factored anew.

    That is so if the second variant has a kernel that is neither the first's nor the dictionary's,
    and is not merely a kernel cut to its leading eigenfunctions.
    """
    dictionary = training.model_spec.kernels
    spaces = [variant.space(dictionary, training.data.schema) for variant in variants[:2]]
    new = set(spaces[-1]).difference(spaces[0], dictionary)
    return any(kernel.leading is None for kernel in new)


def _beyond(grid: Sequence[object], best: object) -> Iterator[float]:
    """Yield up to `FURTHER` values that continue a grid past the end at which `best` lies.

    They go on by the ratio of the two values at that end. Nothing is yielded if `best` is at
    neither end, or if the grid is not of distinct numbers that are positive at that end.
    """
    values = sorted({float(x) for x in grid if isinstance(x, Real) and not isinstance(x, bool)})
    if len(values) < max(len(grid), 2):
        return
    if best == values[0]:
        end, inner = values[0], values[1]
    elif best == values[-1]:
        end, inner = values[-1], values[-2]
    else:
        return
    if min(end, inner) <= 0:
        return
    # A grid inside (0, 1) may be of a share, which means nothing above 1.
    ceiling = 1.0 if values[-1] < 1 else np.inf
    is_whole = all(isinstance(x, int) for x in grid)
    last = end
    for step in range(1, FURTHER + 1):
        exact = end * (end / inner) ** step
        value = min(float(f"{exact:.3g}"), ceiling)
        if is_whole:
            value = round(value)
        if value not in (last, 0):
            yield value
        last = value


def _summary(searches: Sequence[LamSearch], chosen: LamSearch, rank_is_enough: bool) -> Tuning:
    """Gather all searches' attempts into a `Tuning`, whose choice is the best of `chosen`."""
    shape = len(searches), max(len(search.attempts) for search in searches)
    lams = np.full(shape, np.nan)
    errors = np.full(shape, np.nan)
    costs = np.full((*shape, len(chosen.folds)), np.nan)
    unconverged = 0
    for i, search in enumerate(searches):
        for j, attempt in enumerate(search.attempts):
            lams[i, j] = attempt.lam
            costs[i, j] = attempt.costs
            errors[i, j] = attempt.error
            unconverged += len([fit for fit in attempt.fits if not fit.converged])
    return Tuning(
        variants=[search.penalty for search in searches],
        lams=lams,
        costs=costs,
        errors=errors,
        best=(searches.index(chosen), chosen.attempts.index(chosen.best)),
        at_edge=chosen.cut_short and chosen.best is chosen.attempts[-1],
        limits=chosen.limits,
        rank_is_enough=rank_is_enough,
        calibration=chosen.calibration(),
        intervals=chosen.intervals(),
        unconverged=unconverged,
        guesses=chosen.folds[0].guesses(chosen.best.fits[0]),
    )
