"""The record of a fitted method: its scores, its costs and whatever details it supplies."""

import numpy as np

from mklbench.data.dataset import Dataset
from mklbench.fitting.methods.fitted import FitPath, Fitted, KernelDetails, SolverDetails
from mklbench.fitting.metrics import Metric, Response
from mklbench.fitting.model_spec import row_metric
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import Measurements, Unit, WorkerPayload
from mklbench.harness.measuring import decoys, importance, recovery, scoring, uncertainty
from mklbench.harness.measuring.truth import Judge
from mklbench.objective.theory import Theory
from mklbench.records.columns import Claim, Effort, FinalFit, Measured, Tested
from mklbench.records.details import Details, LamPath, Reliance
from mklbench.records.record import Record

MOST_PATHS = 30  # kernels whose norms are kept along a path
TIE_BREAK = 1e-3  # among kernels that the final fit lacks, those that grow largest come first


def record(
    payload: WorkerPayload,
    unit: Unit,
    repeat: Repeat,
    fitted: Fitted,
    response: Response,
    seconds: float,
    judge: Judge | None,
) -> Record:
    """Measure all that the unit asks for, as far as the method's fit supplies it."""
    case, test = repeat.case, repeat.test
    role = payload.study_methods[unit.method].info.role
    kernels = fitted.kernel_details()
    solver = fitted.solver_details()
    is_detailed = Measurements.DETAILS in unit.measurements
    is_pictured = is_detailed and unit.repeat == 0

    scorers = scoring.scorers(case, payload.metrics, test, fitted, bool(response.curves))
    scores = {name: scorer(test, response) for name, scorer in scorers.items()}
    test_loss = scores.pop(scoring.LOSS, None)
    main_metric = _main_metric(payload, repeat)

    # A design's recovery is judged along the path. On real data the path is only a picture.
    recovered = recovery.of_fit(case, kernels) if kernels else None
    judges_path = recovered is not None and Measurements.PATH in unit.measurements
    path = fitted.path() if role == "penalty" and (is_pictured or judges_path) else None
    path_recovery = picture = None
    if path and kernels:
        picture = _picture(path, kernels, test, main_metric) if is_pictured else None
        path_recovery = recovery.along_path(case, kernels, path) if recovered else None

    measured = Measured(
        tested=Tested(test_loss=test_loss, n_train=len(repeat.training.data), n_test=len(test)),
        recovery=recovered,
        path_recovery=path_recovery,
        solved=_final_fit(kernels, solver, fitted.gap, len(case.model_spec.kernels)),
        decoyed=decoys.of_fit(case, kernels) if kernels else None,
        effort=_effort(fitted, seconds),
        excess=judge(response.outputs[:, 0]) if judge else None,
        claim=_claim(repeat.conditions, fitted.theory) if unit.rule else None,
    )
    reliance = Reliance()
    if is_detailed:
        reliance = importance.reliance(fitted, repeat.training, test, main_metric, is_pictured)
    details = Details(
        trace=tuple(solver.trace) if solver else (),
        reliance=reliance,
        shares=uncertainty.shares(fitted) if is_detailed else None,
        path=picture,
        score_name=main_metric.name if is_detailed else "",
        parts=scoring.parts(repeat, scorers, response) if is_detailed else {},
        by_target=scoring.by_target(
            (metric for metric in payload.metrics if metric.name in scores), test, response
        ),
    )
    return unit.record(payload, fitted.status, fitted.shortfall).but(
        remarks={type(remark).__name__: str(remark) for remark in fitted.remarks()},
        scores=scores,
        measured=measured,
        details=details,
    )


def _main_metric(payload: WorkerPayload, repeat: Repeat) -> Metric:
    """The metric that verdicts rest on or, if they rest on the loss, the target's plainest."""
    by_name = {metric.name: metric for metric in payload.metrics}
    return by_name.get(repeat.case.judged_by[0]) or row_metric(repeat.test)


def _effort(fitted: Fitted, seconds: float) -> Effort:
    return Effort(
        seconds=seconds,
        fit_seconds=seconds - (fitted.tuning_seconds or 0),
        tuning_seconds=fitted.tuning_seconds,
        parameters=fitted.parameters,
    )


def _final_fit(
    kernels: KernelDetails | None, solver: SolverDetails | None, gap: float | None, offered: int
) -> FinalFit | None:
    """The columns on the kernels and the solver, or None for a method without kernels.

    `offered` is the number of kernels in the dictionary.
    """
    if kernels is None:
        return None
    n_selected = int(kernels.support.sum())
    if solver is None:  # its norms may name only the kernels that it kept
        return FinalFit(n_selected=n_selected, n_kernels=offered, gap=gap)
    ranks, errors = kernels.ranks, kernels.factor_errors
    return FinalFit(
        n_selected=n_selected,
        n_kernels=len(kernels.kernels),
        gap=gap,
        iterations=solver.iterations,
        objective=float(np.mean(solver.objectives)),
        lam=float(np.median(solver.lam)),
        lam_at_edge=solver.tuning.at_edge if solver.tuning else None,
        solver=solver.solver,
        slow_solver=solver.slow or None,
        rank=None if ranks is None else int(ranks.max()),
        factor_error=None if errors is None else float(errors.max()),
    )


def _claim(conditions: Claim | None, theory: Theory | None) -> Claim | None:
    """How far the rows meet the theorems' conditions, with what the method's own theorem claims."""
    if not (conditions and theory):
        return conditions
    return conditions.but(exponent=theory.exponent, bound=theory.bound, outside=theory.outside)


def _picture(path: FitPath, kernels: KernelDetails, test: Dataset, metric: Metric) -> LamPath:
    """What a figure shows of a path: the test score, and the norms of the largest kernels."""
    sizes = path.sizes
    prominence = sizes[path.chosen] + TIE_BREAK * sizes.max(axis=0)
    order = np.argsort(-prominence, kind="stable")
    shown = [m for m in order[:MOST_PATHS] if sizes[:, m].any()]
    by_step = path.scores(test.samples)
    scores = [metric.weighted(test.target, step_scores, test.weights) for step_scores in by_step]
    return LamPath(
        lam=tuple(path.lams),
        chosen=path.chosen,
        kept=(sizes > 0).sum(axis=1).tolist(),
        score=tuple(scores),
        norms={kernels.kernels[m].name: sizes[:, m].tolist() for m in shown},
    )
