"""Kernel weights by marginal likelihood: REML in genetics, and Gaussian processes elsewhere.

Each kernel's component is a random effect, whose variance is the kernel's weight. The prediction is
the posterior mean at the variances that make the training labels most probable.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from pydantic import NonNegativeFloat

from mklbench import (
    Array,
    Fitted,
    KernelMatrices,
    Lesson,
    Method,
    UnsupportedError,
    hookimpl,
)
from mklbench_penalties.evidence import observations
from mklbench_penalties.evidence.observations import may_belong_to_subjects
from mklbench_penalties.evidence.posteriors import Logistic, Normal, Posterior
from mklbench_penalties.evidence.priors import Prior, families_of
from mklbench_penalties.evidence.search import MOST_STEPS, Point, search, settled
from mklbench_penalties.evidence.shares import variance_shares

LIKELIHOODS: dict[str, type[Normal | Logistic]] = {"squared": Normal, "logistic": Logistic}
ROUNDING = 1e-25  # a variance below this share of the greatest is what rounding leaves of none
LITTLE_NOISE = 7  # the effects' variance over the noise's, beyond which a second search is made
LOW_START = 0.01  # of that search, as a share of the first one's variances
RANK_GAIN = 0.01  # for each row, the log likelihood that a doubled rank must add to double again


class Evidence(Method):
    """Kernel weights and noise by marginal likelihood (REML), with shares of the variance

    Parameters
    ----------
    prior : float, default=1
        The strength of the prior on the weights, which 0 turns off. In a regression it acts only if
        there are fewer than 20 rows for each kernel.
    """

    name = "evidence"
    display_name = "Marginal likelihood"
    colour = "#332288"
    source = "Patterson and Thompson 1971; MacKay 1992"
    baseline = True  # it is no penalty, so `all` leaves it out
    storable = True

    prior: NonNegativeFloat = 1.0

    def check(self, lesson: Lesson) -> None:
        if lesson.data.target_names:
            raise UnsupportedError("evidence takes one target at a time")
        if lesson.loss.name not in LIKELIHOODS:
            raise UnsupportedError(
                f"evidence needs the likelihood of the {' or '.join(LIKELIHOODS)} loss, and cannot "
                f"take the {lesson.loss.name} loss"
            )

    def fit(self, lesson: Lesson) -> Fitted:
        self.check(lesson)
        kernels = lesson.kernels()
        likelihood = LIKELIHOODS[lesson.loss.name]
        subjects = observations.repeated(lesson.data.clusters)
        solved = _Solver(likelihood, self.prior, subjects, on_means=False).solve(kernels)
        is_classes = bool(lesson.data.classes)
        if subjects is not None and may_belong_to_subjects(kernels, subjects, is_classes):
            of_means = _Solver(likelihood, self.prior, subjects, on_means=True).solve(kernels)
            solved = min(solved, of_means, key=lambda each: each.held_out_loss(lesson))

        rank_is_enough = False
        while not rank_is_enough:
            richer = solved.kernels.richer()
            if richer is None:
                break
            before, solved = solved, solved.solver.solve(richer, solved.point)
            rank_is_enough = before.cost - solved.cost < RANK_GAIN
        return solved.fitted(lesson, rank_is_enough)


@dataclass(frozen=True, eq=False)
class _Solver:
    """One way of finding the weights, for any factors of the kernels."""

    likelihood: type[Normal | Logistic]
    prior_strength: float
    subjects: Array | None
    on_means: bool  # whether the weights come from the subjects' means

    def solve(self, kernels: KernelMatrices, near: Point | None = None) -> "_Solved":
        """Search for the best weights, starting from those of other factors if there are any."""
        if self.subjects is not None and self.on_means:
            observed = observations.by_subject(kernels, self.subjects)
        else:
            observed = observations.by_row(kernels, self.subjects)
        effects, y, _ = observed[0]
        families = families_of(kernels.kernels, len(effects.ranks))
        prior = Prior.of(families, len(y), self.likelihood is Logistic, self.prior_strength)

        sizes = effects.sums(effects.factors.var(axis=1))
        scales = np.divide(1, sizes, np.zeros(len(sizes)), where=sizes > ROUNDING * sizes.max())

        def search_from(logs: Array) -> _Solved:
            variances = np.exp(logs) * scales
            if near:
                pairs = zip(near.posteriors, observed)
                starts = [replace(p, effects=own.effects, variances=variances) for p, own in pairs]
            else:
                starts = [self.likelihood.start(*own, variances) for own in observed]
            return _Solved(self, kernels, scales, *search(Point(logs, prior, starts)))

        solved = search_from(near.logs if near else prior.ceilings)
        # A narrow kernel can pass for the noise. The likelihood is then flat as the noise vanishes,
        # and a search can end there though it is far from the best.
        if self.likelihood is Normal and np.exp(solved.point.logs).sum() > LITTLE_NOISE:
            from_noise = search_from(prior.ceilings + np.log(LOW_START))
            return min(solved, from_noise, key=lambda each: each.point.cost)
        return solved


@dataclass(frozen=True, eq=False)
class _Solved:
    """Where a search ended."""

    solver: _Solver
    kernels: KernelMatrices
    scales: Array  # the multiple of each effect's kernel that has variance 1 on the observations
    point: Point
    converged: bool

    @property
    def cost(self) -> float:
        """Minus the log of the likelihood, for each observation and output."""
        return float(np.mean([p.cost / len(p.observed) for p in self.point.posteriors]))

    @cached_property
    def posteriors(self) -> list[Posterior]:
        """Each output's posterior on the observations that chose the weights."""
        return self.point.pruned()

    @cached_property
    def on_rows(self) -> Sequence[Posterior]:
        """Each output's posterior on the rows."""
        solver = self.solver
        if solver.subjects is None or not solver.on_means:
            return self.posteriors
        variances = self.posteriors[0].variances
        observed = observations.by_part_of_subject(self.kernels, solver.subjects)
        return [settled(solver.likelihood.start(*own, variances)) for own in observed]

    def held_out(self, n_rows: int) -> Array:
        """(n, outputs) Each row's f given only the other rows, or only the other subjects."""
        subjects = self.solver.subjects
        outputs = np.zeros((n_rows, len(self.on_rows)))
        for output, (posterior, rows) in enumerate(zip(self.on_rows, self.kernels.rows)):
            if subjects is None:
                outputs[rows, output], _ = posterior.left_out
            else:
                outputs[rows, output] = posterior.without_own_group(subjects[rows])
        return outputs

    def held_out_loss(self, lesson: Lesson) -> float:
        """The lesson's loss of those outputs."""
        pairs = zip(lesson.data.loss_targets, self.held_out(len(lesson.data)).T)
        return float(sum(lesson.weights @ lesson.loss.value(y, f) for y, f in pairs))

    def fitted(self, lesson: Lesson, rank_is_enough: bool) -> Fitted:
        """The posterior mean, as a function of new rows and so of new subjects."""
        kernels, first = self.kernels, self.posteriors[0]
        n_kernels = len(kernels.names)
        coefficients = np.array([posterior.coefficients for posterior in self.on_rows]).T
        return kernels.fitted(
            np.split(coefficients, first.effects.ranks.cumsum())[:n_kernels],
            free=np.array([posterior.fixed for posterior in self.on_rows]),
            weights=first.variances[:n_kernels] * first.unit,
            held_out=self.held_out(len(lesson.data)) if lesson.data.classes else None,
            rank_is_enough=rank_is_enough,
            shortfall="" if self.converged else f"the weights still moved after {MOST_STEPS} steps",
            variance_shares=partial(variance_shares, kernels.kernels, self.scales, self.posteriors),
        )


@hookimpl
def mklbench_methods() -> list[type[Method]]:
    return [Evidence]
