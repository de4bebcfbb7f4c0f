"""The search along lam for one setting of a penalty's other parameters."""

from collections.abc import Sequence

import numpy as np

from mklbench.core.arrays import Array
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.folds import Attempt, Fold, judge
from mklbench.fitting.training import Fit
from mklbench.objective.penalty import NonConvex, Penalty
from mklbench.solvers.base import Solver

TIE = 1e-3  # costs that differ by this share are equal, as far as the solver's tolerance can tell
PLAINLY = 0.01  # a loss that is higher by this share is worse
SLOW = 0.02  # a step that saves less of the loss is not worth another, among interpolating fits
BEYOND = 5  # a path that is worse ends when its lam is this many times below the best


def first_best(attempts: Sequence[Attempt]) -> Attempt:
    """The least cost. Among ties, the attempt that comes first."""
    costs = np.array([attempt.cost for attempt in attempts])
    tied = costs <= costs.min() + TIE * min(np.ptp(costs), abs(costs.min()))
    return attempts[int(tied.argmax())]


class LamSearch:
    def __init__(
        self, folds: Sequence[Fold], penalty: Penalty, solvers: Sequence[Solver], rank: int
    ) -> None:
        self.folds, self.penalty, self.solvers, self.rank = folds, penalty, solvers, rank
        self.attempts: list[Attempt] = []  # by falling lam
        self.cut_short = False  # it was still improving at its smallest lam

    @property
    def best(self) -> Attempt:
        return first_best(self.attempts)

    def _try(self, lam: float) -> None:
        place = sum(attempt.lam > lam for attempt in self.attempts)
        # Between two attempts the later is the better start, since its trend leads to the other.
        near = self.attempts[place : place + 1] or self.attempts[-1:]
        starts = near[0].fits if near else [None] * len(self.folds)
        # Where a non-convex penalty turns flat depends on lam and not on the noise. The folds must
        # show that cliff where the final fit would meet it.
        alike = isinstance(self.penalty, NonConvex)
        own = [lam if alike else fold.lam(lam) for fold in self.folds]
        self.attempts.insert(place, self._judge(lam, own, starts))

    def _judge(self, lam: float, own: list[float], starts: Sequence[Fit | None]) -> Attempt:
        stop = self.folds[0].training.recipe.options.tuning_stop
        fits = [
            fold.training.solve(self.penalty, x, self.solvers, stop, self.rank, start)
            for fold, x, start in zip(self.folds, own, starts)
        ]
        return judge(self.folds, float(lam), fits)

    def calibration(self) -> Calibration | None:
        """From fits at the final lam itself, whose outputs are shrunk as much as the final's."""
        best = self.best
        if best.calibration and any(fit.lam != best.lam for fit in best.fits):
            best = self._judge(best.lam, [best.lam] * len(best.fits), best.fits)
        return best.calibration() if best.calibration else None

    def descend(self, lams: Array) -> "LamSearch":
        """Down `lams` until the path turns worse, and as far again while it plainly improves."""
        for lam in lams:
            self._try(lam)
            if self._has_ended:
                return self
        for _ in lams:
            if self._has_ended or not self._improves:
                return self
            self._try(self.attempts[-1].lam * lams[-1] / lams[-2])
        self.cut_short = self._improves
        return self

    @property
    def _improves(self) -> bool:
        *earlier, last = self.attempts
        return last.loss < (1 - PLAINLY) * min(attempt.loss for attempt in earlier)

    @property
    def _has_ended(self) -> bool:
        if len(self.attempts) < 3:
            return False
        *earlier, before, last = self.attempts
        # Once the fits interpolate, a smaller lam changes little but their scale.
        if all(fit.interpolates for fit in before.fits) and last.loss > (1 - SLOW) * before.loss:
            return True
        lowest = min(earlier, key=lambda attempt: attempt.loss)
        far = BEYOND * last.lam <= min(lowest.lam, self.best.lam)
        return far and last.loss >= before.loss > (1 + PLAINLY) * lowest.loss

    def refine(self) -> "LamSearch":
        """Halve the steps on both sides of the best lam."""
        place, lams = self.attempts.index(self.best), [attempt.lam for attempt in self.attempts]
        for side in (place - 1, place + 1):
            if 0 <= side < len(lams):
                self._try(float(np.sqrt(lams[place] * lams[side])))
        return self
