"""What a kind of study tells the harness: its defaults, and the fits that it wants."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from mklbench.core.errors import InputError
from mklbench.fitting.methods.lesson import SCHEDULES, LamRule
from mklbench.harness.execution.unit import Case, Measurements, StudyMethod, Unit
from mklbench.harness.measuring.schedules import nominal_regime
from mklbench.harness.planning.cases import PlannedCase
from mklbench.harness.planning.study import Study
from mklbench.records.record import ResultsTable

HALVINGS = 5  # the most points on a curve of real data
FEWEST_ROWS = 20  # at the first of them


class Trial(NamedTuple):
    """One way to fit and measure. Each method is fitted once for each trial and repeat."""

    rule: LamRule
    measurements: Measurements
    size: int | None = None  # the training rows of a point on a curve
    baselines: bool = True  # whether the baselines take part
    needs_claim: bool = False  # whether only the penalties whose theorems apply take part

    def takes(self, study_method: StudyMethod, case: Case) -> bool:
        """Whether a method takes part in it on this dataset."""
        if study_method.info.role == "baseline" and not self.baselines:
            return False
        return not self.needs_claim or _claims_a_rate(study_method, case)


def _claims_a_rate(study_method: StudyMethod, case: Case) -> bool:
    """Whether the method is a penalty with a theorem that applies to this design."""
    penalised = study_method.method.penalised()
    if not (penalised and case.design):
        return False
    regime = nominal_regime(case, case.design.n, len(case.model_spec.kernels))
    try:
        theory = penalised.penalty.theory(regime)
    except Exception:
        return True  # its units then fail with the reason, and the other methods go on
    return theory is not None and theory.claims


class Planner(ABC):
    """The part of a kind of study that decides what is fitted. `Kind` adds what is reported."""

    main: ClassVar[ResultsTable]  # the table that results.csv holds
    lam_rule: ClassVar[LamRule] = "cv"  # by default
    selects: ClassVar[bool] = False  # whether it takes a rule of selection
    usual_baselines: ClassVar[bool] = False  # whether the default baselines run if none are named
    has_verdicts: ClassVar[bool] = False  # on pairs of methods
    has_board: ClassVar[bool] = False  # of stored results

    def settle(self, study: Study) -> Study:
        """Fill in this kind's defaults, and refuse the settings that it cannot follow."""
        self._require_suitable(study)
        usual_rule = "fixed" if study.lam else self.lam_rule
        return study.but(lam_rule=study.lam_rule or usual_rule)

    def _require_suitable(self, study: Study) -> None:
        """Raise InputError for a setting that this kind of study, or another setting, rules out."""
        if (study.rule or study.false_selections) and not self.selects:
            raise InputError("a rule of selection is for `select` and `recovery`")
        if study.false_selections and not study.rule:
            raise InputError("--false-selections goes with --rule")
        has_lam = study.lam is not None
        if study.lam_rule and has_lam != (study.lam_rule == "fixed"):
            raise InputError("lam and the lam_rule 'fixed' go together")
        if not self.has_verdicts and (study.repeats == "auto" or study.margin):
            raise InputError(f"--repeats auto and --margin are for `compare`, not `{study.kind}`")
        if study.repeats != "auto" and study.max_repeats != Study().max_repeats:
            raise InputError("--max-repeats goes with --repeats auto")
        if study.refresh and not self.has_board:
            raise InputError(f"`refresh` is for `leaderboard`, not `{study.kind}`")

    @abstractmethod
    def trials(self, study: Study, planned: PlannedCase) -> list[Trial]:
        """The ways in which each method is fitted on one dataset."""

    def needed(
        self, study: Study, cases: Mapping[str, PlannedCase], units: list[Unit]
    ) -> list[Unit]:
        """The units that must be run. A kind that has some results from elsewhere drops those."""
        return units


def rule_for(study: Study, planned: PlannedCase) -> LamRule:
    """The study's rule for lam. On real data a schedule becomes cross-validation.

    Raise InputError for a rule that only a design can follow.
    """
    assert study.lam_rule
    if planned.case.design:
        return study.lam_rule
    if study.lam_rule in ("holdout", "spectrum"):
        raise InputError(f"lam_rule {study.lam_rule} needs a synthetic dataset")
    return "cv" if study.lam_rule in SCHEDULES else study.lam_rule


def curve(study: Study, planned: PlannedCase, usual: Sequence[int] = ()) -> list[Trial]:
    """A trial for each point of a learning curve.

    The sizes are the study's if it gives any, or else `usual`, or else the dataset's own: those
    that a design lists, or halvings of the training rows of real data.
    """
    if study.split == "loo":
        raise InputError("learning curves need random splits, not leave-one-out")
    if planned.case.design:
        dataset_sizes = list(planned.case.design.sizes)
    else:
        all_rows = planned.training_rows
        if study.sizes and max(study.sizes) > all_rows:
            raise InputError(f"it has {all_rows} training rows, fewer than {max(study.sizes)}")
        halvings = [all_rows // 2**times for times in range(HALVINGS)]
        dataset_sizes = [size for size in halvings if size >= FEWEST_ROWS]
    sizes = sorted(set(study.sizes or usual or dataset_sizes))
    return [point(study, rule_for(study, planned), size) for size in sizes]


def in_comparison(study: Study, planned: PlannedCase, on_all_rows: Trial) -> list[Trial]:
    """A comparison's trials on one dataset: `on_all_rows` and, on a design, a short curve.

    Unless the study gives the sizes, the curve is drawn only where it tests a theorem.
    """
    design = planned.case.design
    if not design:
        return [on_all_rows]
    usual_sizes = () if study.vary else design.sizes[: design.short_curve]
    rule: LamRule = "fixed" if study.lam else "schedule"
    points = [
        point(study, rule, size)._replace(baselines=False, needs_claim=study.sizes is None)
        for size in (usual_sizes if study.sizes is None else study.sizes)
    ]
    return points if design.curves_only else [on_all_rows, *points]


def point(study: Study, rule: LamRule, size: int) -> Trial:
    """The trial for one point of a learning curve."""
    measurements = Measurements.SCORES | Measurements.PATH | Measurements.THEORY
    if study.rule:
        measurements |= Measurements.SELECTION
    return Trial(rule, measurements, size)
