"""Real data that ships with scikit-learn, and any set on OpenML."""

from typing import Any

import pandas as pd
from sklearn import datasets

from mklbench import Dataset, RealData, Source, hookimpl, make_dataset, read_dataset


def from_bunch(bunch: Any) -> Dataset:
    """A dataset from one of scikit-learn's, with the names of its features and classes."""
    target = bunch.target
    if "target_names" in bunch:
        target = pd.Categorical.from_codes(target, bunch.target_names)
    return make_dataset(pd.DataFrame(bunch.data, columns=bunch.feature_names), target)


class BreastCancer(RealData):
    """Wisconsin diagnostic breast cancer, 569 x 30 (Wolberg, Street and Mangasarian)"""

    name = "breast-cancer"

    def load(self) -> Dataset:
        return from_bunch(datasets.load_breast_cancer())


class Diabetes(RealData):
    """Diabetes progression, 442 x 10, regression (Efron, Hastie, Johnstone and Tibshirani)"""

    name = "diabetes"

    def load(self) -> Dataset:
        return from_bunch(datasets.load_diabetes(scaled=False))


class Wine(RealData):
    """Three wine cultivars, 178 x 13 (Forina et al.)"""

    name = "wine"

    def load(self) -> Dataset:
        return from_bunch(datasets.load_wine())


class OpenML(RealData):
    """A set from openml.org by its id, with its default target; needs the network"""

    name = "openml"
    id: int

    def load(self) -> Dataset:
        return read_dataset(Source(data=f"openml:{self.id}"))


@hookimpl
def mklbench_datasets() -> list[type]:
    return [BreastCancer, Diabetes, Wine, OpenML]
