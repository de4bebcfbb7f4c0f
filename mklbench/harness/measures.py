"""What is recorded of a method that has kernels and a certificate."""

from dataclasses import replace

import numpy as np

from mklbench.fitting.method import KernelFit
from mklbench.fitting.metrics import rowwise_metric, support_scores
from mklbench.fitting.remarks import remarks
from mklbench.fitting.training import Fit
from mklbench.fitting.tuning import Tuning
from mklbench.harness import importance, schedules
from mklbench.harness.repeat import Repeat
from mklbench.objective.theory import Theory
from mklbench.records.columns import Claim, PathRecovery, Recovery, Solved
from mklbench.records.details import LamPath
from mklbench.records.record import Record

MOST_PATHS = 30  # kernels whose norms are kept along a path


def with_kernels(record: Record, rows: Repeat, kernels: KernelFit) -> Record:
    fit, tuning, first = kernels.fit, kernels.tuning, (record.size, record.repeat) == (None, 0)
    measured = record.measured.but(
        solved=_solved(fit, tuning),
        recovery=_recovery(rows, fit),
        claim=_claim(rows, kernels.theory),
    )
    details = record.details.but(trace=fit.solutions[0].trace)
    if record.part == "comparison":
        details = details.but(reliance=importance.reliance(rows.training, fit, rows.test, first))
    # A design's recovery is judged along the path. On real data the path is only a picture.
    if tuning and fit.converged and record.role == "penalty" and (measured.recovery or first):
        fits = _path(rows, fit, tuning)
        measured = measured.but(path_recovery=_path_recovery(rows, fits, tuning))
        details = details.but(path=_picture(rows, list(fits.values()), fit))
    said = {type(r).__name__: str(r) for r in remarks(rows.training, fit, tuned=bool(tuning))}
    status = record.status if record.reason else fit.status
    return record.but(status=status, measured=measured, details=details, remarks=said)


def _solved(fit: Fit, tuning: Tuning | None) -> Solved:
    factors, solutions = fit.space.factors, fit.solutions
    return Solved(
        n_selected=int(fit.norms.any(axis=0).sum()),
        n_kernels=len(factors.spectra),
        gap=fit.gap,
        iterations=sum(solution.trace[-1].iteration for solution in solutions if solution.trace),
        objective=fit.objective,
        lam=float(np.median(fit.lam)),
        lam_at_edge=tuning.at_edge if tuning else None,
        solver=fit.solver.name,
        rank=int(factors.spectra.ranks.max()),
        factor_error=float(factors.errors.max()),
    )


def _recovery(rows: Repeat, fit: Fit) -> Recovery | None:
    design, names = rows.case.design, [kernel.name for kernel in rows.case.recipe.kernels]
    if not (design and rows.case.knows_support):
        return None
    if not {kernel.name for kernel in fit.space.kernels} <= set(names):
        return None
    norms = fit.components
    return Recovery(
        **support_scores(design.support(), np.array([norms.get(n, 0.0) for n in names]))
    )


def _claim(rows: Repeat, theory: Theory | None) -> Claim | None:
    if not ((design := rows.case.design) and rows.unit.size):
        return None
    factors = rows.training.factored(rows.case.recipe.kernels).factors
    known = rows.case.knows_support
    incoherence, coherence = (
        schedules.correlations(factors, design.support()) if known else (None,) * 2
    )
    return Claim(
        exponent=theory.exponent if theory else None,
        bound=theory.bound if theory else None,
        tau=schedules.estimated_decay(factors.spectra, rows.unit.size),
        incoherence=incoherence,
        coherence=coherence,
    )


def _path(rows: Repeat, fit: Fit, tuning: Tuning) -> dict[int, Fit]:
    """By position on the grid. A fit that falls short is left out, and harms no other."""
    training, chosen = rows.training, tuning.best[1]
    stop = replace(training.recipe.options.tuning_stop, settle_support=True)
    path = training.path(fit.penalty, tuning.path, [fit.solver], stop, fit.space.rank)
    fits = {place: replace(other, calibration=fit.calibration) for place, other in enumerate(path)}
    return {place: other for place, other in (fits | {chosen: fit}).items() if other.converged}


def _path_recovery(rows: Repeat, fits: dict[int, Fit], tuning: Tuning) -> PathRecovery | None:
    scores = {at: found.support_f1 for at, fit in fits.items() if (found := _recovery(rows, fit))}
    if not scores:
        return None
    return PathRecovery(
        support_f1_one_se=scores.get(tuning.within_one_error), support_f1_best=max(scores.values())
    )


def _picture(rows: Repeat, fits: list[Fit], tuned: Fit) -> LamPath:
    norms, chosen, test = np.array([fit.sizes for fit in fits]), fits.index(tuned), rows.test
    largest = np.argsort(-norms[chosen] - 1e-3 * norms.max(axis=0), kind="stable")[:MOST_PATHS]
    metric, kernels = rowwise_metric(test.task), tuned.space.kernels
    return LamPath(
        lam=tuple(float(fit.lam) for fit in fits),
        chosen=chosen,
        kept=(norms > 0).sum(axis=1).tolist(),
        score=tuple(metric(test.target, s) for s in rows.training.scores(fits, test.samples)),
        norms={kernels[m].name: norms[:, m].tolist() for m in largest if norms[:, m].any()},
    )
