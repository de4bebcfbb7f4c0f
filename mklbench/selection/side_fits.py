"""Side fits: the many fits of one penalty behind a selection's picks, scores and pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from mklbench.core.arrays import Array
from mklbench.fitting.fit import Fit
from mklbench.fitting.fitter import Fitter
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.fitting.tuning.target_scale import unit_free
from mklbench.objective.penalty import Penalty
from mklbench.solvers.base import Solver


@dataclass(frozen=True, eq=False)
class SideFits:
    """Fits a penalty for picks, scores and pictures, and counts the fits that do not converge."""

    penalty: Penalty  # unless a call gives one of its variants
    fitter: Fitter
    variants: Sequence[Penalty] = ()  # among which cross-validation chooses
    _unconverged_gaps: list[float] = field(default_factory=list)

    @classmethod
    def on(cls, training: Training, penalty: Penalty, solvers: Sequence[Solver]) -> "SideFits":
        """Make the side fits, with the penalty and its variants freed of the target's units."""
        variants = penalty.variants(training.model_spec.kernels)
        scaled, *variants = unit_free(training, [penalty, *variants])
        return cls(scaled, make_fitter(solvers), variants)

    def with_scales(self, scales: Array) -> "SideFits":
        """A copy that penalises f_m / scales_m, and shares the count of unconverged fits."""
        return replace(self, fitter=Fitter(self.fitter.solvers, self.fitter.adapter, scales))

    def lams(self, training: Training, variant: Penalty | None = None) -> Array:
        """The grid of lam on these rows."""
        return self.fitter.lams(training, variant or self.penalty)

    def path(
        self, training: Training, lams: Array, variant: Penalty | None = None
    ) -> Iterator[Fit]:
        """A fit at each lam, to tuning's tolerance."""
        stop = training.model_spec.options.tuning_stop
        return map(self._counted, self.fitter.path(training, variant or self.penalty, lams, stop))

    def beside(self, fit: Fit, training: Training, lam: float) -> Fit:
        """Fit the same penalty at another lam, on the rows of `fit`, starting from it."""
        stop = training.model_spec.options.tuning_stop
        return self._counted(self.fitter.solve(training, fit.penalty, lam, stop, start=fit))

    @property
    def shortfall(self) -> str:
        """A sentence on the fits that did not converge, or "" if all did."""
        count = len(self._unconverged_gaps)
        if not count:
            return ""
        return (
            f"{count} fit(s) behind the scores and the picks stopped short of "
            "their tolerance, which does not weaken the bound"
        )

    def _counted(self, fit: Fit) -> Fit:
        if not fit.converged:
            self._unconverged_gaps.append(fit.gap)
        return fit
