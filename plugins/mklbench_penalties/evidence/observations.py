"""The training rows as the marginal likelihood takes them: one by one, or by subject.

Kernels would be credited with whatever a subject's rows share, so subjects get a random effect.
But if the target belongs to the subject, as a diagnosis does, that effect takes it all and leaves
the kernels nothing to learn from. The weights must then come from the subjects' means.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mklbench import Array, KernelMatrices
from mklbench_penalties.evidence.effects import Effects

# With more subjects their effects would cost most of the fit, and the factors are too few to learn
# each subject by heart.
MOST_SUBJECTS = 2000
MOSTLY = 0.5  # a target may belong to the subjects if this share of its variance lies between them


class Observed(NamedTuple):
    """One output's observations."""

    effects: Effects
    y: Array
    weights: Array


def repeated(subjects: Array | None) -> Array | None:
    """(n,) The rows' subjects numbered from 0, or None if they need no treatment of their own."""
    if subjects is None:
        return None
    distinct, numbers = np.unique(subjects, return_inverse=True)
    return numbers if 1 < len(distinct) < len(numbers) and len(distinct) <= MOST_SUBJECTS else None


def by_row(kernels: KernelMatrices, subjects: Array | None) -> list[Observed]:
    """Each row is an observation. Any subjects are one more effect, after the kernels'."""

    def effects(factors: Array, ranks: Array, free: Array, rows: Array) -> Effects:
        if subjects is None:
            return Effects(factors, ranks, free)
        indicators = np.unique(subjects[rows])[:, None] == subjects[rows]
        return Effects(np.vstack([factors, indicators]), np.append(ranks, len(indicators)), free)

    return [
        Observed(own, problem.y, problem.weights * len(problem.y))
        for own, problem in zip(_shared(kernels, effects), kernels.problems)
    ]


def by_subject(kernels: KernelMatrices, subjects: Array) -> list[Observed]:
    """Each subject's mean is an observation."""

    def effects(factors: Array, ranks: Array, free: Array, rows: Array) -> Effects:
        mean = _means(subjects[rows])
        return Effects(factors @ mean, ranks, free @ mean)

    observed = []
    for own, problem, rows in zip(_shared(kernels, effects), kernels.problems, kernels.rows):
        mean = _means(subjects[rows])
        weights = problem.weights @ mean
        observed.append(Observed(own, problem.y @ mean, weights / weights.mean()))
    return observed


def by_part_of_subject(kernels: KernelMatrices, subjects: Array) -> list[Observed]:
    """A subject's rows are one observation between them, to fit with `by_subject`'s variances.

    Unlike the means, the rows show which features vary within a subject while the target does not.
    """
    observed = []
    for (effects, y, weights), rows in zip(by_row(kernels, None), kernels.rows):
        _, numbers, sizes = np.unique(subjects[rows], return_inverse=True, return_counts=True)
        parts = weights / sizes[numbers]
        observed.append(Observed(effects, y, parts * len(sizes) / parts.sum()))
    return observed


def may_belong_to_subjects(kernels: KernelMatrices, subjects: Array, is_classes: bool) -> bool:
    """Whether each subject has one class, or else most of the variance lies between subjects."""
    for problem, rows in zip(kernels.problems, kernels.rows):
        mean = _means(subjects[rows])
        means = problem.y @ mean
        within = np.mean((problem.y - mean.sign() @ means) ** 2)
        is_pure = np.allclose(np.abs(means), 1) if is_classes else within < MOSTLY * problem.y.var()
        # The means must still tell the covariates apart, and leave something over.
        has_room = np.linalg.matrix_rank(problem.free @ mean) == len(problem.free) < len(means)
        if not (is_pure and has_room):
            return False
    return True


def _means(subjects: Array) -> sparse.csr_array:
    """(rows, subjects) The matrix that takes each subject's mean."""
    _, numbers, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
    return sparse.csr_array((1 / sizes[numbers], (np.arange(len(numbers)), numbers)))


def _shared(
    kernels: KernelMatrices, make: Callable[[Array, Array, Array, Array], Effects]
) -> list[Effects]:
    """Each output's effects, from its factors, ranks, free terms and rows. Equal rows share."""
    made: dict[bytes, Effects] = {}
    for problem, rows in zip(kernels.problems, kernels.rows):
        if rows.tobytes() not in made:
            made[rows.tobytes()] = make(problem.factors, problem.spectra.ranks, problem.free, rows)
    return [made[rows.tobytes()] for rows in kernels.rows]
