"""The search along lam for one setting of a penalty's other parameters.

An attempt's *cost* decides which is best. Its *loss* is smoother, and steers the search. A lam is
*refused* if its fits lie over a cliff (see cliffs.py). The *dip* is the best lam of the grid.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.progress import announce
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.fit import Fit
from mklbench.fitting.fitter import Fitter
from mklbench.fitting.intervals import Forecasts, Intervals, takes_intervals
from mklbench.fitting.model import link_of, metric_scores
from mklbench.fitting.tuning.attempts import Attempt, judge
from mklbench.fitting.tuning.cliffs import is_saturated
from mklbench.fitting.tuning.folds import Fold
from mklbench.kernels.rank_limits import RankLimits
from mklbench.objective.penalty import Penalty
from mklbench.solvers.reweighting import Reweighted

TIE = 1e-3  # costs that differ by this share are equal, as far as the solver's tolerance can tell
PLAINLY = 0.01  # a loss that is higher by this share is worse
SLOW = 0.02  # a step that saves less of the loss is not worth another, among interpolating fits
BEYOND = 5  # a path that is worse ends when its lam is this many times below the best
NEAR_CLIFF = 1.3  # a lam that is within this factor of a refused one is near enough
LEADING_RISE = 1 / 3  # of the most that any kernel owes to its rank, for another's to grow too
RETREAT = 1.5  # the factor by which lam grows while every attempt is refused


def first_best(attempts: Sequence[Attempt]) -> Attempt:
    """The attempt of least cost. Among ties, the one that comes first."""
    costs = [attempt.cost for attempt in attempts]
    least = min(costs)
    scale = min(max(costs) - least, abs(least))  # the costs' range, or their size if that is less
    highest_tie = least + TIE * scale
    return next((attempt for attempt in attempts if attempt.cost <= highest_tie), attempts[0])


class LamSearch:
    """The values of lam that were tried for one variant, and the moves that try more.

    `descend` goes down the grid, `climb` fills in its top, and `refine` halves steps near the best.
    """

    def __init__(
        self,
        folds: Sequence[Fold],
        penalty: Penalty,
        fitter: Fitter,
        limits: RankLimits | None = None,
    ) -> None:
        self.folds = folds
        self.penalty = penalty
        self.limits = limits  # None for the first ones
        self._fitter = fitter
        self.attempts: list[Attempt] = []  # by falling lam
        self.cut_short = False  # it was still improving at its smallest lam
        self._grid: list[float] = []
        self._refused: set[float] = set()  # the values of lam that lie over a cliff
        # A non-convex fit begins with a convex one, which the guide has often made at that lam.
        self._begun: dict[float, Attempt] = {}

    @property
    def best(self) -> Attempt:
        """The attempt of least cost so far."""
        return first_best(self.attempts)

    @property
    def has_cliffs(self) -> bool:
        """Whether the penalty that is fitted is not convex."""
        solutions = self.attempts[0].fits[0].solutions
        return any(isinstance(solution, Reweighted) for solution in solutions)

    def _try(self, lam: float, elsewhere: Sequence[Attempt] = ()) -> None:
        """Fit `lam` in every fold and add the attempt, unless that lam is refused.

        The fits start from a neighbouring attempt. If this search has none yet, they start from the
        first of `elsewhere`, which holds attempts of another search.
        """
        if lam in self._refused:
            return
        announce(f"tuning {self.penalty.spec}, at lam={lam:.2g}")
        place = sum(attempt.lam > lam for attempt in self.attempts)
        # Between two attempts the later is the better start, since its trend leads to the other.
        next_below = self.attempts[place : place + 1]
        near = next_below or self.attempts[-1:] or elsewhere
        if lam in self._begun:
            near = [self._begun[lam]]
        starts = near[0].fits if near else [None] * len(self.folds)
        follows_noise = self.penalty.lam_follows_noise
        fold_lams = [fold.lam(lam) if follows_noise else lam for fold in self.folds]
        attempt = self._judge(lam, fold_lams, starts)
        self.attempts.insert(place, attempt)
        if any(is_saturated(fit) for fit in attempt.fits):
            self.refuse(attempt)

    def refuse(self, attempt: Attempt) -> None:
        """Take an attempt out of the running. If it was the only one, try a larger lam."""
        self.attempts.remove(attempt)
        self._refused.add(attempt.lam)
        if not self.attempts:
            self._try(RETREAT * max(self._refused))

    def _judge(self, lam: float, fold_lams: list[float], starts: Sequence[Fit | None]) -> Attempt:
        """Solve each fold at its own lam, and score the fits as an attempt at `lam`."""
        stop = self.folds[0].training.model_spec.options.tuning_stop
        fits = [
            self._fitter.solve(fold.training, self.penalty, fold_lam, stop, self.limits, start)
            for fold, fold_lam, start in zip(self.folds, fold_lams, starts)
        ]
        return judge(self.folds, float(lam), fits)

    def calibration(self) -> Calibration | None:
        """The best attempt's calibration, or None unless this is a calibrated classifier.

        Folds that had a lam of their own are first fitted again at the final fit's, so that they
        are shrunk as much as it is.
        """
        best = self.best
        if best.calibration and any(fit.lam != best.lam for fit in best.fits):
            best = self._judge(best.lam, [best.lam] * len(best.fits), best.fits)
        return best.calibration() if best.calibration else None

    def intervals(self) -> Intervals | None:
        """The intervals of the best attempt's held-out errors, if the target is a number."""
        training = self.folds[0].training
        if not takes_intervals(training.data):
            return None
        link = link_of(training.model_spec.loss)
        forecasts = [
            Forecasts(fold.held_out, metric_scores(fold.outputs(fit), link, None))
            for fold, fit in zip(self.folds, self.best.fits)
        ]
        return Intervals.of(forecasts, link)

    def wanting_rank(self) -> Array:
        """The positions of the cut kernels that may gain from more rank, the likeliest first."""
        fits = self.best.fits
        is_cut = np.any([fit.space.factors.cut for fit in fits], axis=0)
        space = fits[0].space
        # Few pivots miss most words or k-mers, which spoils even the leading eigenfunctions. So
        # only a trial at a higher rank can tell whether a kernel on text gains from it.
        on_text = [m for m in np.flatnonzero(is_cut) if space.kernels[m].takes_text]
        on_text.sort(key=lambda m: -space.factors.errors[m])
        is_cut[on_text] = False
        return np.array([*self._using_their_rank(is_cut), *on_text], dtype=int)

    def _using_their_rank(self, is_cut: Array) -> Array:
        """Those kernels to whose latter eigenfunctions the best attempt owes much, by how much.

        If half of a kernel's eigenfunctions hardly help, then as many again will help less.
        """
        best = self.best

        def rise_without_half(marked: Array) -> float:
            halved = [fit.halved(marked) for fit in best.fits]
            return judge(self.folds, best.lam, halved).loss - best.loss

        if not is_cut.any() or rise_without_half(is_cut) <= PLAINLY * best.loss:
            return np.empty(0, dtype=int)
        rises = np.zeros(len(is_cut))
        for m in np.flatnonzero(is_cut & np.any([fit.sizes for fit in best.fits], axis=0)):
            rises[m] = rise_without_half(np.arange(len(is_cut)) == m)
        wanted = np.flatnonzero(is_cut & (rises >= LEADING_RISE * rises.max()))
        return np.asarray(wanted[np.argsort(-rises[wanted], kind="stable")])

    def descend(self, lams: Array, guide: "LamSearch | None" = None) -> "LamSearch":
        """Go down the grid `lams` until the loss turns worse, and past its end if it still falls.

        A `guide` is the search of another variant. If that has a dip, start at the same position in
        this grid, and go down and then up only until the loss is plainly worse.
        """
        self._grid = lams.tolist()
        if guide and guide.has_cliffs:
            self._begun = {attempt.lam: attempt for attempt in guide.attempts}
        dip = guide._dip if guide else None
        if guide is None or dip is None:
            self._walk(self._grid, lambda: self._has_ended)
            return self
        first = guide._grid.index(dip.lam)
        self._try(lams[first], [dip])
        self._walk(
            self._grid[first + 1 :], lambda: self._is_worse(self.attempts[-1]) or self._has_ended
        )
        return self.climb(lambda: self._is_worse(self.attempts[0]))

    def _walk(self, lams: list[float], ended: Callable[[], bool]) -> None:
        """Try each of `lams` in turn, until `ended()` is true or a lam is refused.

        Then, while the loss plainly improves, go on past the grid by the ratio of its last two
        values, for at most as many steps as the grid has.
        """
        for lam in lams:
            self._try(lam)
            if self._refused or ended():
                return
        for _ in self._grid:
            if self._refused or ended() or not self._improves:
                return
            self._try(self.attempts[-1].lam * self._grid[-1] / self._grid[-2])
        self.cut_short = self._improves and not self._refused

    def climb(self, ended: Callable[[], bool] = lambda: False) -> "LamSearch":
        """Try the values of the grid above the largest lam so far, upwards, until `ended()`."""
        for lam in reversed(self._grid):
            if lam > self.attempts[0].lam and not ended():
                self._try(lam)
        return self

    @property
    def _dip(self) -> Attempt | None:
        """The best attempt on the grid, or None unless the loss falls plainly down to it."""
        # A metric may have many dips. A non-convex penalty has one on each side of its cliff.
        if self.folds[0].training.model_spec.metric or self.has_cliffs:
            return None
        best = first_best([attempt for attempt in self.attempts if attempt.lam in self._grid])
        is_below_the_top = best.lam < self._grid[1] and self._is_worse(self.attempts[0])
        return best if is_below_the_top else None

    def _is_worse(self, attempt: Attempt) -> bool:
        """Whether an attempt's loss is plainly above the least so far."""
        return attempt.loss > (1 + PLAINLY) * min(other.loss for other in self.attempts)

    @property
    def _improves(self) -> bool:
        """Whether the smallest lam so far is plainly better than all the others."""
        *earlier, last = self.attempts
        return all(last.loss < (1 - PLAINLY) * attempt.loss for attempt in earlier)

    @property
    def _has_ended(self) -> bool:
        """Whether a smaller lam is not worth trying."""
        if len(self.attempts) < 3:
            return False
        *earlier, before, last = self.attempts
        # Once the fits interpolate, a smaller lam changes little but their scale.
        if all(fit.interpolates for fit in before.fits) and last.loss > (1 - SLOW) * before.loss:
            return True
        lowest = min(earlier, key=lambda attempt: attempt.loss)
        is_far_below = BEYOND * last.lam <= min(lowest.lam, self.best.lam)
        is_rising = last.loss >= before.loss > (1 + PLAINLY) * lowest.loss
        return is_far_below and is_rising

    def refine(self, sides: int = 2) -> "LamSearch":
        """Try the geometric mean of the best lam and each of up to `sides` neighbours.

        Stop as soon as one of these is better. Then close in on any cliff below.
        """
        best = self.best
        place = self.attempts.index(best)
        beside = self.attempts[max(place - 1, 0) : place] + self.attempts[place + 1 : place + 2]
        # A parabola in log lam through the three has its least on the side of the smaller key.
        beside.sort(key=lambda side: (side.cost - best.cost) / np.log(side.lam / best.lam) ** 2)
        for side in beside[:sides]:
            if self.best is best:
                self._try(float(np.sqrt(best.lam * side.lam)))
        self._approach_cliff()
        return self

    def _approach_cliff(self) -> None:
        """While the smallest lam is the best, try halfway from it to the refused lam below."""
        while self.best is self.attempts[-1]:
            last = self.best.lam
            below = [lam for lam in self._refused if lam < last]
            if not below or last < NEAR_CLIFF * max(below):
                return
            self._try(float(np.sqrt(last * max(below))))
