"""What a kind of study tells the harness: its defaults, and the fits that it wants."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from mklbench.core.errors import InputError
from mklbench.fitting.methods.method import SCHEDULES, LamRule
from mklbench.harness.execution.unit import Measurements, Unit
from mklbench.harness.planning.cases import Planned
from mklbench.harness.planning.study import Study
from mklbench.records.record import ResultsTable


class Trial(NamedTuple):
    """Each method is fitted once for each trial and repeat."""

    rule: LamRule
    measurements: Measurements
    size: int | None = None  # the training rows of a point on a curve
    baselines: bool = True


class Planner(ABC):
    main: ClassVar[ResultsTable]  # the part that results.csv holds
    lam_rule: ClassVar[LamRule] = "cv"  # by default
    selects: ClassVar[bool] = False  # whether it takes a rule of selection
    usual_baselines: ClassVar[bool] = False
    has_verdicts: ClassVar[bool] = False  # on pairs of methods

    def settle(self, study: Study) -> Study:
        """With this kind's defaults. Refuses settings that it cannot follow."""
        if (study.rule or study.false_selections) and not self.selects:
            raise InputError("a rule of selection is for `select` and `recovery`")
        if study.false_selections and not study.rule:
            raise InputError("--false-selections goes with --rule")
        if study.lam_rule and (study.lam is None) == (study.lam_rule == "fixed"):
            raise InputError("lam and the lam_rule 'fixed' go together")
        if not self.has_verdicts and (study.repeats == "auto" or study.margin):
            raise InputError(f"--repeats auto and --margin are for `compare`, not `{study.kind}`")
        if study.repeats != "auto" and study.max_repeats != Study().max_repeats:
            raise InputError("--max-repeats goes with --repeats auto")
        return study.but(lam_rule=study.lam_rule or ("fixed" if study.lam else self.lam_rule))

    @abstractmethod
    def trials(self, study: Study, planned: Planned) -> list[Trial]: ...

    def needed(self, planned: Planned, units: list[Unit]) -> list[Unit]:
        """Those of a dataset's units whose results it does not have from elsewhere."""
        return units


def rule_for(study: Study, planned: Planned) -> LamRule:
    """The study's rule for lam, as far as this dataset allows it."""
    assert study.lam_rule
    if planned.case.design:
        return study.lam_rule
    if study.lam_rule in ("holdout", "spectrum"):
        raise InputError(f"lam_rule {study.lam_rule} needs a synthetic dataset")
    return "cv" if study.lam_rule in SCHEDULES else study.lam_rule


def curve(study: Study, planned: Planned, usual: Sequence[int] = ()) -> list[Trial]:
    """At the study's sizes. By default at the `usual` ones, a design's, or halvings of the rows."""
    if study.split == "loo":
        raise InputError("learning curves need random splits, not leave-one-out")
    design, rows = planned.case.design, planned.training_rows
    if not design and study.sizes and max(study.sizes) > rows:
        raise InputError(f"it has {rows} training rows, fewer than {max(study.sizes)}")
    own = design.sizes if design else [rows >> k for k in range(5) if rows >> k >= 20]
    return [
        point(study, rule_for(study, planned), n) for n in sorted({*(study.sizes or usual or own)})
    ]


def point(study: Study, rule: LamRule, size: int) -> Trial:
    """On a learning curve."""
    measurements = Measurements.SCORES | Measurements.PATH | Measurements.THEORY
    return Trial(rule, measurements | Measurements.SELECTION if study.rule else measurements, size)
