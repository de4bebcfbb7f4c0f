"""The unit of work, which is one method on one split of one dataset, and what it runs on."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import NamedTuple

import cloudpickle
import numpy as np

from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset
from mklbench.data.decoys import Decoys
from mklbench.fitting.methods.lesson import LamRule
from mklbench.fitting.methods.method import Method
from mklbench.fitting.metrics import Metric
from mklbench.fitting.model_spec import ModelSpec
from mklbench.harness.planning.designs import Design
from mklbench.harness.planning.study import Procedure
from mklbench.objective.problem import Status
from mklbench.records.manifest import MethodInfo, Resampling
from mklbench.records.predictions import Predictions
from mklbench.records.record import Record, Slot

EXAMPLE_ROWS = 300


def example(source: Dataset | Design) -> Dataset:
    """The data itself, or a draw from the design."""
    if isinstance(source, Design):
        return source.draw(EXAMPLE_ROWS, np.random.default_rng(0))
    return source


@dataclass(frozen=True, eq=False)
class Case:
    """A dataset with its kernels and loss."""

    source: Dataset | Design
    model_spec: ModelSpec
    knows_support: bool
    resampling: Resampling
    judged_by: tuple[str, ...]
    seeds: tuple[int, ...]  # of each repeat's holdout of real data
    test_size: float = 0.0  # of those holdouts: a share of the rows, or their number
    decoys: Decoys | None = None  # which `source` lacks: each repeat adds them after its split

    @property
    def design(self) -> Design | None:
        return self.source if isinstance(self.source, Design) else None


@dataclass(frozen=True, eq=False)
class StudyMethod:
    """A method in a study."""

    method: Method
    info: MethodInfo
    listed: str  # as the study file lists it: its spec, or a label of the user's own
    spec: str
    named: bool  # asked for by name, so that it cannot be skipped


@dataclass(frozen=True, eq=False)
class WorkerPayload:
    """What each worker is sent once."""

    protocol: Procedure
    cases: dict[str, Case]
    study_methods: dict[str, StudyMethod]
    metrics: tuple[Metric, ...]

    def require_portable(self) -> None:
        """Refuse whatever cannot be pickled.

        This is done at the start, since a forked worker would hide the fault until one is replaced.
        """
        parts = [*self.study_methods.items(), *self.cases.items(), ("a metric", self.metrics)]
        for label, part in parts:
            try:
                cloudpickle.dumps(part, buffer_callback=lambda _: None)  # which copies no array
            except Exception as error:
                raise InputError(f"{label} cannot be sent to a worker: {error}") from None


class Measurements(Flag):
    """What a unit measures. Each costs time, so a kind of study asks only for what it shows."""

    SCORES = auto()  # on test rows, with recovery where the truth is known
    PATH = auto()  # recovery at every lam, and not only the chosen one
    DETAILS = auto()  # what the fit relies on, a picture of its path, a test set's own spread
    THEORY = auto()  # on a design: the excess risk, and the rate that is claimed for it
    SELECTION = auto()  # what the study's rule selects; without SCORES, on all rows
    CPU_TIME = auto()  # its seconds are of CPU, and not of the wall clock
    BRIER = auto()  # the Brier score of a classifier that has probabilities


@dataclass(frozen=True, slots=True)
class Unit:
    """One job of a study: a method to be fitted and measured on one split of a dataset."""

    key: str  # a hash of all that decides its result, under which that is stored
    dataset: str
    method: str
    repeat: int
    size: int | None  # the training rows of a point on a curve
    rule: LamRule | None
    measurements: Measurements

    @property
    def slot(self) -> Slot:
        return Slot(self.dataset, self.method, self.repeat, self.size)

    @property
    def split(self) -> tuple[str, int, int | None]:
        """What units must agree in to share their rows and factors."""
        return self.dataset, self.repeat, self.size

    def record(self, payload: WorkerPayload, status: Status, reason: str = "") -> Record:
        """This unit's record, with nothing measured."""
        role = payload.study_methods[self.method].info.role
        return Record(
            **self.slot._asdict(), role=role, lam_rule=self.rule, status=status, reason=reason
        )


class Outcome(NamedTuple):
    """What a worker returns for a unit."""

    record: Record
    predictions: Predictions | None = None


class Probe(NamedTuple):
    """What a look at a few rows tells of a unit."""

    refusal: str = ""
    fits: int = 1
