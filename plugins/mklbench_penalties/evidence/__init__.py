"""Kernel weights by marginal likelihood: REML in genetics, and Gaussian processes elsewhere.

Each kernel's component is a random effect, whose variance is the kernel's weight. The prediction is
the posterior mean at the variances that make the training labels most probable.
"""

from dataclasses import dataclass
from functools import partial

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
from mklbench_penalties.evidence.effects import Effects
from mklbench_penalties.evidence.posteriors import Logistic, Normal, Posterior
from mklbench_penalties.evidence.priors import SUBJECTS, Prior, families_of
from mklbench_penalties.evidence.search import MOST_STEPS, Point, search
from mklbench_penalties.evidence.shares import variance_shares

LIKELIHOODS: dict[str, type[Normal | Logistic]] = {"squared": Normal, "logistic": Logistic}
# With more repeated subjects than this their effects would cost most of the fit, and the factors
# are too few to learn each subject by heart.
MOST_SUBJECTS = 2000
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
        if lesson.loss.name not in LIKELIHOODS:
            raise UnsupportedError(
                f"evidence needs the likelihood of the {' or '.join(LIKELIHOODS)} loss, and cannot "
                f"take the {lesson.loss.name} loss"
            )

    def fit(self, lesson: Lesson) -> Fitted:
        self.check(lesson)
        solved = self._solve(lesson, lesson.kernels())
        while richer := solved.kernels.richer():
            before, solved = solved, self._solve(lesson, richer, solved.point.logs)
            if before.cost - solved.cost < RANK_GAIN:
                return solved.fitted(lesson, rank_is_enough=True)
        return solved.fitted(lesson, rank_is_enough=False)

    def _solve(
        self, lesson: Lesson, kernels: KernelMatrices, start: Array | None = None
    ) -> "_Solved":
        """Find the best variances for these factors, from the log variances `start`."""
        effects = _effects(lesson, kernels)
        families = families_of(kernels.kernels)
        families = np.append(families, [SUBJECTS] * (len(effects[0].ranks) - len(families)))
        n_rows = len(kernels.rows[0])
        prior = Prior.of(families.astype(int), n_rows, bool(lesson.data.classes), self.prior)
        logs = prior.ceilings if start is None else start

        sizes = effects[0].sums(effects[0].factors.var(axis=1))
        scales = np.divide(1, sizes, np.zeros(len(sizes)), where=sizes > 0)
        variances = np.exp(logs) * scales
        likelihood = LIKELIHOODS[lesson.loss.name]
        posteriors = [
            likelihood.start(own, problem.y, problem.weights * n_rows, variances)
            for own, problem in zip(effects, kernels.problems)
        ]
        return _Solved(kernels, scales, *search(Point(logs, prior, posteriors)))


@dataclass(frozen=True, eq=False)
class _Solved:
    """Where the search ended, for one limit on the kernels' ranks."""

    kernels: KernelMatrices
    scales: Array  # the multiple of each effect's kernel that has variance 1 on the rows
    point: Point
    converged: bool

    @property
    def cost(self) -> float:
        """Minus the log of the marginal likelihood, for each row and output."""
        return float(np.mean([p.cost / len(p.observed) for p in self.point.posteriors]))

    def fitted(self, lesson: Lesson, rank_is_enough: bool) -> Fitted:
        """The posterior mean, as a function of new rows and so of new subjects."""
        kernels = self.kernels
        posteriors = self.point.pruned()
        n_kernels = len(kernels.names)
        coefficients = np.array([posterior.coefficients for posterior in posteriors]).T
        by_effect = np.split(coefficients, posteriors[0].effects.ranks.cumsum())
        return kernels.fitted(
            by_effect[:n_kernels],
            free=np.array([posterior.fixed for posterior in posteriors]),
            weights=posteriors[0].variances[:n_kernels] * posteriors[0].unit,
            held_out=_held_out(lesson, kernels, posteriors) if lesson.data.classes else None,
            rank_is_enough=rank_is_enough,
            shortfall="" if self.converged else f"the weights still moved after {MOST_STEPS} steps",
            variance_shares=partial(variance_shares, kernels.kernels, self.scales, posteriors),
        )


def _effects(lesson: Lesson, kernels: KernelMatrices) -> list[Effects]:
    """Each output's effects: the kernels', then any of subjects. Outputs share what they can."""
    by_rows: dict[bytes, Effects] = {}
    for problem, rows in zip(kernels.problems, kernels.rows):
        if rows.tobytes() in by_rows:
            continue
        factors, ranks = problem.factors, problem.spectra.ranks
        subjects = _repeated_subjects(lesson)
        if subjects is not None:
            # Without it the kernels would be credited with whatever a subject's rows share.
            factors = np.vstack([factors, np.unique(subjects)[:, None] == subjects[rows]])
            ranks = np.append(ranks, len(factors) - ranks.sum())
        by_rows[rows.tobytes()] = Effects(factors, ranks, problem.free)
    return [by_rows[rows.tobytes()] for rows in kernels.rows]


def _repeated_subjects(lesson: Lesson) -> Array | None:
    """(n,) Each row's subject, or None if subjects are to have no effect of their own."""
    subjects = lesson.data.clusters
    if subjects is None:
        return None
    count = len(np.unique(subjects))
    return subjects if 1 < count < len(subjects) and count <= MOST_SUBJECTS else None


def _held_out(lesson: Lesson, kernels: KernelMatrices, posteriors: list[Posterior]) -> Array:
    """(n, outputs) Each row's f given only the other rows, or only the other subjects."""
    subjects = _repeated_subjects(lesson)
    outputs = np.zeros((len(lesson.data), len(posteriors)))
    for output, (posterior, rows) in enumerate(zip(posteriors, kernels.rows)):
        if subjects is None:
            outputs[rows, output], _ = posterior.left_out
        else:
            outputs[rows, output] = posterior.without_own_group(subjects[rows])
    return outputs


@hookimpl
def mklbench_methods() -> list[type[Method]]:
    return [Evidence]
