"""The rows of one repeat, drawn or split by the seed alone."""

from functools import cached_property

import numpy as np

from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.fitting.folds import Fold, inner_folds
from mklbench.fitting.training import Training
from mklbench.harness.designs import Design
from mklbench.harness.truth import Judge
from mklbench.harness.unit import Kit, Unit

TRAIN, TEST, VALIDATION, FOLDS = range(4)  # independent streams of random numbers


class Repeat:
    """Everything that the methods share on these rows."""

    def __init__(self, kit: Kit, unit: Unit) -> None:
        self.protocol, self.case, self.unit = kit.protocol, kit.cases[unit.dataset], unit
        source = self.case.source
        if isinstance(source, Design):
            size = unit.size or source.n
            train = source.draw(size, self.rng(TRAIN, size))
            self.test = source.draw(self.protocol.test_rows, self.rng(TEST))
        else:
            train, self.test = map(source.take, self._rows(source))
        if train.classes and len(np.unique(train.target)) < 2:
            raise InputError("the training rows have only one class")
        self.training = Training(train, self.case.recipe)
        self.judge: Judge | None = None

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.protocol.seed, self.unit.repeat, *stream])

    def _rows(self, data: Dataset) -> splits.Split:
        seed = int(self.rng(TRAIN).integers(2**31))
        if self.protocol.split == "loo":
            return splits.leave_out(data, self.unit.repeat)
        train, test = splits.holdout(data, self.protocol.test_size, seed)
        if self.unit.size and self.unit.size < len(train):
            train = train[splits.subsample(data.take(train), self.unit.size, seed)]
        return train, test

    @cached_property
    def folds(self) -> list[Fold]:
        return inner_folds(self.training, int(self.rng(FOLDS).integers(2**31)))

    @cached_property
    def holdout(self) -> list[Fold]:
        design = self.case.source
        assert isinstance(design, Design)
        return [
            Fold(self.training, design.draw(self.protocol.validation_rows, self.rng(VALIDATION)))
        ]
