"""What is recorded of a fitted method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.metrics import average_precision_score

from mklbench.core.arrays import Array
from mklbench.fitting.fit import Fit
from mklbench.fitting.methods.learning import TunedFit
from mklbench.fitting.methods.method import Fitted
from mklbench.fitting.metrics import rowwise_metric
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import Measurements, Unit, WorkerPayload
from mklbench.harness.measuring import importance, scoring
from mklbench.harness.measuring.truth import Judge
from mklbench.kernels.kernel import Kernel, origins
from mklbench.objective.theory import Theory
from mklbench.records.columns import (
    Claim,
    Effort,
    FinalFit,
    Measured,
    PathRecovery,
    Recovery,
    Tested,
)
from mklbench.records.details import Details, LamPath, Reliance
from mklbench.records.record import Record

MOST_PATHS = 30  # kernels whose norms are kept along a path


def record(
    payload: WorkerPayload,
    unit: Unit,
    rows: Repeat,
    fitted: Fitted,
    response: scoring.Response,
    seconds: float,
    judge: Judge | None,
) -> Record:
    scorers = scoring.scorers(rows.case, payload.metrics, rows.test, fitted)
    scores = {name: scorer(rows.test, response) for name, scorer in scorers.items()}
    tuned_fit, role = fitted.tuned_fit, payload.study_methods[unit.method].info.role
    recovery, detailed = _recovery(rows, fitted), Measurements.DETAILS in unit.measurements
    first = detailed and unit.repeat == 0
    # A design's recovery is judged along the path. On real data the path is only a picture.
    on_path = first or (recovery and Measurements.PATH in unit.measurements)
    path = _path(tuned_fit) if tuned_fit and role == "penalty" and on_path else {}
    measured = Measured(
        tested=Tested(
            test_loss=scores.pop(scoring.LOSS, None),
            n_train=len(rows.training.data),
            n_test=len(rows.test),
        ),
        recovery=recovery,
        path_recovery=_path_recovery(rows, path, tuned_fit)
        if tuned_fit and path and recovery
        else None,
        solved=_solved(rows, fitted),
        effort=Effort(
            seconds=seconds,
            fit_seconds=seconds - (fitted.tuning_seconds or 0),
            tuning_seconds=fitted.tuning_seconds,
            parameters=fitted.parameters,
        ),
        excess=judge(response.outputs[:, 0]) if judge else None,
        claim=_claim(rows, fitted.theory) if tuned_fit else None,
    )
    details = Details(
        trace=tuple(tuned_fit.fit.solutions[0].trace) if tuned_fit else (),
        reliance=_reliance(rows, fitted, first) if detailed else Reliance(),
        path=_picture(rows, list(path.values()), tuned_fit.fit) if tuned_fit and path else None,
        parts=scoring.parts(rows, scorers, response) if detailed else {},
    )
    return Record(
        **unit.slot._asdict(),
        role=role,
        lam_rule=unit.rule,
        status=tuned_fit.status if tuned_fit else "unconverged" if fitted.shortfall else "ok",
        reason=fitted.shortfall,
        remarks={type(remark).__name__: str(remark) for remark in tuned_fit.remarks}
        if tuned_fit
        else {},
        scores=scores,
        measured=measured,
        details=details,
    )


def _reliance(rows: Repeat, fitted: Fitted, with_effects: bool) -> Reliance:
    if fitted.tuned_fit:
        return importance.reliance(
            fitted.tuned_fit.training, fitted.tuned_fit.fit, rows.test, with_effects
        )
    return Reliance(components={name: norm for name, norm in (fitted.norms or {}).items() if norm})


def _solved(rows: Repeat, fitted: Fitted) -> FinalFit | None:
    if not fitted.tuned_fit:
        if fitted.norms is None:
            return None
        kept, count = sum(map(bool, fitted.norms.values())), len(rows.case.model_spec.kernels)
        return FinalFit(n_selected=kept, n_kernels=count, gap=fitted.gap)
    fit, tuning = fitted.tuned_fit.fit, fitted.tuned_fit.tuning
    factors, solutions = fit.space.factors, fit.solutions
    return FinalFit(
        n_selected=int(fit.norms.any(axis=0).sum()),
        n_kernels=len(factors.spectra),
        gap=fit.gap,
        iterations=sum(solution.trace[-1].iteration for solution in solutions if solution.trace),
        objective=fit.objective,
        lam=float(np.median(fit.lam)),
        lam_at_edge=tuning.at_edge if tuning else None,
        solver=fit.solver.name,
        slow_solver=fit.solver.slow or None,
        rank=int(factors.spectra.ranks.max()),
        factor_error=float(factors.errors.max()),
    )


def _recovery(rows: Repeat, fitted: Fitted) -> Recovery | None:
    """Only in the design's own dictionary."""
    if fitted.norms is None or not (rows.case.knows_support and rows.case.design):
        return None
    if fitted.tuned_fit:
        sizes = _sizes(rows, fitted.tuned_fit.fit.space.kernels, fitted.tuned_fit.fit.sizes)
    else:
        named = [Kernel(name, gram=-1) for name in fitted.norms]
        sizes = _sizes(rows, named, np.array([*fitted.norms.values()]))
    return None if sizes is None else support_scores(rows.case.design.support(), sizes)


def _sizes(rows: Repeat, kernels: Sequence[Kernel], sizes: Array) -> Array | None:
    """Added up for each kernel of the dictionary."""
    if (places := origins(kernels, dictionary := rows.case.model_spec.kernels)) is None:
        return None
    return np.bincount(np.array(places, int), sizes, len(dictionary))


def _f1(truth: Array, sizes: Array) -> float:
    return float(2 * np.sum(truth & (sizes > 0)) / (np.sum(sizes > 0) + truth.sum()))


def support_scores(truth: Array, sizes: Array) -> Recovery:
    """How well the non-zero `sizes`, and their ranking, find the true kernels."""
    found, kept, true = (int(np.sum(x)) for x in (truth & (sizes > 0), sizes > 0, truth))
    return Recovery(
        support_precision=found / kept if kept else 0.0,
        support_recall=found / true,
        support_f1=_f1(truth, sizes),
        support_ap=float(average_precision_score(truth, sizes)),
    )


def _claim(rows: Repeat, theory: Theory | None) -> Claim | None:
    if not (rows.conditions and theory):
        return rows.conditions
    return rows.conditions.but(exponent=theory.exponent, bound=theory.bound, outside=theory.outside)


def _path(tuned_fit: TunedFit) -> dict[int, Fit]:
    """By position on the grid. A fit that falls short is left out, and harms no other."""
    training, fit, tuning = tuned_fit.training, tuned_fit.fit, tuned_fit.tuning
    if not (tuning and fit.converged):
        return {}
    chosen = tuning.best[1]
    stop = replace(training.model_spec.options.tuning_stop, settle_support=True)
    path = make_fitter([fit.solver]).path(training, fit.penalty, tuning.path, stop, fit.space.rank)
    fits = {place: replace(other, calibration=fit.calibration) for place, other in enumerate(path)}
    return {place: other for place, other in (fits | {chosen: fit}).items() if other.converged}


def _path_recovery(rows: Repeat, fits: dict[int, Fit], tuned_fit: TunedFit) -> PathRecovery:
    assert tuned_fit.tuning and rows.case.design
    found = {place: _sizes(rows, fit.space.kernels, fit.sizes) for place, fit in fits.items()}
    truth = rows.case.design.support()
    scores = {place: _f1(truth, sizes) for place, sizes in found.items() if sizes is not None}
    one_se = scores.get(tuned_fit.tuning.within_one_error)
    return PathRecovery(support_f1_one_se=one_se, support_f1_best=max(scores.values()))


def _picture(rows: Repeat, fits: list[Fit], tuned: Fit) -> LamPath:
    norms, chosen, test = np.array([fit.sizes for fit in fits]), fits.index(tuned), rows.test
    largest = np.argsort(-norms[chosen] - 1e-3 * norms.max(axis=0), kind="stable")[:MOST_PATHS]
    metric, kernels = rowwise_metric(test.task), tuned.space.kernels
    scores = rows.training.scores(fits, test.samples)
    return LamPath(
        lam=tuple(float(fit.lam) for fit in fits),
        chosen=chosen,
        kept=(norms > 0).sum(axis=1).tolist(),
        score=tuple(metric.weighted(test.target, own, test.weights) for own in scores),
        norms={kernels[m].name: norms[:, m].tolist() for m in largest if norms[:, m].any()},
    )
