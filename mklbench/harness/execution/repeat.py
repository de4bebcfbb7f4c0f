"""The rows of one repeat, drawn or split by the seed alone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset, Revisited
from mklbench.fitting.methods.lesson import SCHEDULES, LamRule, Lesson
from mklbench.fitting.resources.clock import Shared, off_the_clock
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import Fold, tuning_folds
from mklbench.harness.execution.unit import Measurements, Unit, WorkerPayload
from mklbench.harness.measuring import schedules
from mklbench.harness.planning.designs import Design
from mklbench.records.columns import Claim

TRAIN, TEST, VALIDATION, FOLDS, DECOYS = range(5)  # independent streams of random numbers
MOST_OFFERED = 200  # seeds for one holdout


def offered_seeds(seed: int, repeat: int) -> Iterator[int]:
    """Seeds for a repeat's holdout, which takes the first that gives a new split."""
    rng = np.random.default_rng([seed, repeat, TRAIN])
    return (int(rng.integers(2**31)) for _ in range(MOST_OFFERED))


class Repeat:
    """One split or draw of the data, with everything that the methods share on it.

    A design's test rows are the same at every size of a repeat, so `drawn_test` may bring them.
    """

    def __init__(
        self, payload: WorkerPayload, unit: Unit, drawn_test: Dataset | None = None
    ) -> None:
        self.protocol = payload.protocol
        self.case = payload.cases[unit.dataset]
        self.unit = unit
        self.test_ids: Array | None = None  # of the test rows of real data
        self.drawn_test = drawn_test
        source = self.case.source
        if isinstance(source, Design):
            size = unit.size or source.n
            train = source.draw(size, self._rng(TRAIN, size))
            if self.drawn_test is None:
                self.drawn_test = source.draw(self.protocol.test_rows, self._rng(TEST))
            test = self.drawn_test
        else:
            training_rows, test_rows = self._split(source)
            train, test = source.take(training_rows), source.take(test_rows)
            if self.case.decoys:
                rng = self._rng(DECOYS, *self.case.decoys.stream)
                train, test = self.case.decoys.added_to_split(train, test, rng)
            self.test_ids = np.array(source.ids)[test_rows] if source.ids else test_rows
        # Every method predicts these rows, so what is derived from them is kept.
        self.test = replace(test, samples=Revisited(**vars(test.samples)))
        if train.classes and len(np.unique(train.target)) < 2:
            raise InputError("the training rows have only one class")
        model_spec = self.case.model_spec
        # The design, if the excess risk over its oracle is to be measured.
        self.theory_of = self.case.design if Measurements.THEORY in unit.measurements else None
        if self.theory_of:  # excess risk depends on the scale of f
            model_spec = replace(model_spec, calibrated=False)
        self._training = Shared(lambda: Training(train, model_spec))
        self.seed = int(self._rng(FOLDS).integers(2**31))

    @property
    def training(self) -> Training:
        """The training rows, coded. Whoever is timed while asking for them pays for that."""
        return self._training.use()

    def _rng(self, *stream: int) -> np.random.Generator:
        """A generator that depends only on the study's seed, this repeat and `stream`."""
        return np.random.default_rng([self.protocol.seed, self.unit.repeat, *stream])

    def _split(self, data: Dataset) -> splits.Split:
        """The training and test rows of real data. A point on a curve has fewer training rows."""
        if self.case.resampling == "loo":
            return splits.leave_out(data, self.unit.repeat)
        seed = self.case.seeds[self.unit.repeat]
        train, test = splits.holdout(data, self.case.test_size, seed)
        if self.unit.size and self.unit.size < len(train):
            train = train[splits.subsample(data.take(train), self.unit.size, seed)]
        return train, test

    def lesson(self, rule: LamRule | None, constants: Mapping[str, float] | None = None) -> Lesson:
        """What a method is given to fit, under this rule for lam and this schedule's constants."""
        regime = None
        if rule and self.theory_of:
            with off_the_clock():  # it describes the design, and is no part of a method
                space = self.training.factored(self.case.model_spec.kernels)
                regime = schedules.regime(self.case, space, constants or {}, rule == "spectrum")
        uses_holdout = rule in ("holdout", *SCHEDULES)
        return Lesson(
            self.training,
            self.seed,
            lambda: self._holdout if uses_holdout else self._folds.use(),
            rule,
            self.protocol.lam,
            regime,
        )

    @cached_property
    def conditions(self) -> Claim | None:
        """How far these rows meet what the theorems assume, or None if theory is not measured."""
        design = self.theory_of
        if not design:
            return None
        factors = self.training.factored(self.case.model_spec.kernels).factors
        incoherence = coherence = None
        if self.case.knows_support:
            incoherence, coherence = schedules.correlations(factors, design.support())
        tau = schedules.estimated_decay(factors.spectra, len(self.training.data))
        return Claim(tau=tau, incoherence=incoherence, coherence=coherence)

    @cached_property
    def _folds(self) -> Shared[list[Fold]]:
        """The inner folds, which all methods share."""
        return Shared(lambda: tuning_folds(self.training, self.seed))

    @cached_property
    def _holdout(self) -> list[Fold]:
        """A single fold, which is scored on a fresh draw from the design."""
        assert self.case.design
        with off_the_clock():
            drawn = self.case.design.draw(self.protocol.validation_rows, self._rng(VALIDATION))
        return [Fold(self.training, drawn)]
