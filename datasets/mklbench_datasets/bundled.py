"""Real data that ships with scikit-learn, and any set on OpenML."""

from typing import Any

from sklearn import datasets

from mklbench import Column, Dataset, RealData, Samples, Schema, Source, hookimpl, read_dataset


def from_bunch(bunch: Any) -> Dataset:
    schema = Schema(tuple(Column(str(name)) for name in bunch.feature_names))
    classes = tuple(map(str, bunch.get("target_names", ())))
    return Dataset(Samples(bunch.data), schema, bunch.target, classes)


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
