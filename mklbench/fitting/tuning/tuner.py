"""Choosing lam and the other parameters on held-out rows, alike for every penalty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from cvxpy.error import DCPError

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.training import Fit, Training
from mklbench.fitting.tuning.cliffs import is_foreseen
from mklbench.fitting.tuning.folds import Fold
from mklbench.fitting.tuning.lam_search import PLAINLY, LamSearch, first_best
from mklbench.fitting.tuning.target_scale import unit_free
from mklbench.objective.penalty import Penalty
from mklbench.solvers.base import Solver

CONTENDING = 0.03  # a variant whose loss is within this share of the least is refined
FURTHER = 2  # values of a parameter that may be tried beyond an end of its grid


@dataclass(frozen=True, eq=False)
class Tuning:
    """What was tried. A variant whose path was shorter than the longest is padded with NaN."""

    variants: Sequence[Penalty]
    lams: Array  # (variants, lams), falling
    costs: Array  # (variants, lams, folds); smaller is better
    errors: Array  # (variants, lams) the standard errors of the mean costs
    best: tuple[int, int]  # (variant, lam)
    at_edge: bool  # the best lam is the smallest, and the path was still improving there
    rank: int  # the limit on the kernels' factors
    rank_is_enough: bool  # a higher one was tried, and predicted no better
    calibration: Calibration | None
    unconverged: int

    @property
    def penalty(self) -> Penalty:
        return self.variants[self.best[0]]

    @property
    def lam(self) -> float:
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

    def fit(self, training: Training, solvers: Sequence[Solver]) -> Fit:
        """The chosen setting, on all training rows."""
        rank = self.rank
        if not self.rank_is_enough:  # the folds have fewer rows, and may have needed no cut
            rank = training.higher_rank(self.penalty, rank) or rank
        stop = training.model_spec.options.stop
        fit = training.solve(self.penalty, self.lam, solvers, stop, rank)
        return replace(fit, calibration=self.calibration, rank_is_enough=self.rank_is_enough)


def tune(
    training: Training, folds: Sequence[Fold], penalty: Penalty, solvers: Sequence[Solver]
) -> Tuning:
    largest = max((fold.training for fold in folds), key=lambda rows: len(rows.data))
    variants: Sequence[Penalty] = penalty.variants(training.model_spec.kernels)
    # A kernel costs as much to factor on all rows as in all folds, and only the winner needs that.
    gauge = largest if _have_own_kernels(training, variants) else training
    variants, paths = unit_free(training, variants, gauge), list[LamSearch]()

    def search(variant: Penalty) -> LamSearch:
        path = LamSearch(folds, variant, solvers, training.model_spec.options.rank)
        return path.descend(gauge.lams(variant, solvers), _leader(paths) if paths else None)

    for variant in variants:
        paths.append(search(variant))
    leader, least = _leader(paths), min(path.best.loss for path in paths)
    for path in paths:
        if path is leader or path.best.loss <= (1 + CONTENDING) * least:
            path.refine(sides=1)
    for key in (key for key in penalty.grid if key not in penalty.given):
        for value in _beyond(penalty.grid[key], getattr(_leader(paths).penalty, key)):
            if not _leads_plainly(paths, key):
                break
            try:
                further = search(_leader(paths).penalty.but(**{key: value})).refine()
            except (InputError, DCPError):  # the penalty's own checks say where a range ends
                break
            # The author's grid is a prior, which a lead within the noise does not outweigh.
            if not further.best.beats(_leader(paths).best):
                break
            paths.append(further)
    while True:
        leader = _leader(paths)
        chosen, enough = _with_enough_rank(gauge, largest, leader.climb())
        paths[paths.index(leader)] = chosen.refine()
        tuning = _summary(paths, chosen, enough)
        if not chosen.has_cliffs or is_foreseen(tuning.fit(training, solvers), chosen.best.fits):
            return tuning
        chosen.refuse(chosen.best)


def _have_own_kernels(training: Training, variants: Sequence[Penalty]) -> bool:
    """Whether they differ in whole kernels that the dictionary lacks."""
    dictionary, schema = training.model_spec.kernels, training.data.schema
    spaces = [variant.space(dictionary, schema) for variant in variants[:2]]
    return any(k.leading is None for k in set(spaces[-1]).difference(spaces[0], dictionary))


def _leader(paths: Sequence[LamSearch]) -> LamSearch:
    bests = [path.best for path in paths]
    return paths[bests.index(first_best(bests))]


def _leads_plainly(paths: Sequence[LamSearch], key: str) -> bool:
    """Whether the leader's value of a parameter does better than all its other values."""
    leader = _leader(paths)
    others = (path for path in paths if getattr(path.penalty, key) != getattr(leader.penalty, key))
    return all(leader.best.loss < (1 - PLAINLY / 2) * path.best.loss for path in others)


def _beyond(grid: Sequence[object], best: object) -> Iterator[float]:
    """Values that continue a grid of positive numbers past the end where the best one lies."""
    values = sorted({float(x) for x in grid if isinstance(x, Real) and not isinstance(x, bool)})
    if len(values) < max(len(grid), 2) or best not in (values[0], values[-1]):
        return
    end, inner = values[:2] if best == values[0] else values[:-3:-1]
    if min(end, inner) <= 0:
        return
    # A grid inside (0, 1) may be of a share, which means nothing above 1.
    ceiling, last = 1.0 if values[-1] < 1 else np.inf, end
    for step in range(1, FURTHER + 1):
        value = min(float(f"{end * (end / inner) ** step:.3g}"), ceiling)
        value = round(value) if all(isinstance(x, int) for x in grid) else value
        if value not in (last, 0):
            yield value
        last = value


def _with_enough_rank(
    gauge: Training, largest: Training, path: LamSearch
) -> tuple[LamSearch, bool]:
    """Raise the rank of the kernels that are cut, for as long as that predicts better."""
    while rank := largest.higher_rank(path.penalty, path.rank, copies=len(path.folds) + 2):
        # A richer space has its best lam nearby, or lower.
        lams = gauge.lams(path.penalty, path.solvers)
        lams = lams[min(max(int(np.sum(lams > path.best.lam)) - 1, 0), len(lams) - 2) :]
        richer = LamSearch(path.folds, path.penalty, path.solvers, rank).descend(lams).refine()
        if richer.best.loss > (1 - PLAINLY) * path.best.loss:
            return path, True
        path = richer
    return path, False


def _summary(paths: Sequence[LamSearch], chosen: LamSearch, rank_is_enough: bool) -> Tuning:
    shape = len(paths), max(len(path.attempts) for path in paths)
    lams, errors = np.full((2, *shape), np.nan)
    costs = np.full((*shape, len(chosen.folds)), np.nan)
    for i, path in enumerate(paths):
        for j, attempt in enumerate(path.attempts):
            lams[i, j], costs[i, j], errors[i, j] = attempt.lam, attempt.costs, attempt.error
    fits = (fit for path in paths for attempt in path.attempts for fit in attempt.fits)
    return Tuning(
        [path.penalty for path in paths],
        lams,
        costs,
        errors,
        (paths.index(chosen), chosen.attempts.index(chosen.best)),
        chosen.cut_short and chosen.best is chosen.attempts[-1],
        chosen.rank,
        rank_is_enough,
        chosen.calibration(),
        sum(not fit.converged for fit in fits),
    )
