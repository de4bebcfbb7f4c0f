"""From the names and files in a study to its datasets."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.data.readers import read_dataset
from mklbench.data.source import Source
from mklbench.extension.registry import registry
from mklbench.fitting.recipe import Recipe, class_weights, make_kernels, make_loss, make_metric
from mklbench.harness.designs import Design, RealData, Suite
from mklbench.harness.fingerprint import code_hash, data_hash, digest
from mklbench.harness.study import Study, plain
from mklbench.harness.unit import Case
from mklbench.kernels.functions import Linear

DEFAULT_DATASETS = {
    "compare": ("additive", "breast-cancer", "diabetes"),
    "rates": ("additive",),
    "recovery": ("additive",),
}


@dataclass(frozen=True, eq=False)
class Planned:
    """A case, with what the parent process needs to plan and to describe it."""

    label: str
    case: Case
    example: Dataset  # the data itself, or a draw from the design
    family: str  # the dataset whose parameters a sweep has changed into this one
    setting: dict[str, float] = field(default_factory=dict)

    @property
    def design(self) -> Design | None:
        return self.case.source if isinstance(self.case.source, Design) else None

    def content(self) -> str:
        design = self.design
        return digest(design.name, plain(dict(design))) if design else data_hash(self.example)

    def code(self) -> str:
        recipe = self.case.recipe
        functions = {type(kernel.function): kernel.function for kernel in recipe.kernels}
        parts = (self.design, recipe.loss, recipe.metric, *functions.values())
        return digest([code_hash(part) for part in parts if part], repr(recipe.kernels))

    def training_rows(self, study: Study) -> int:
        if self.design:
            return self.design.n
        if study.split == "loo":
            return len(splits.leave_out(self.example, 0)[0])
        return len(splits.holdout(self.example, study.test_size, 0)[0])

    def describe(self, study: Study) -> dict[str, Any]:
        data, kernels, design = self.example, self.case.recipe.kernels, self.design
        resampling = "draws" if design else "fixed" if data.is_test is not None else study.split
        true = design.support() if design and self.case.knows_support else np.empty(0)
        return {
            "hash": self.content(),
            "family": self.family,
            "setting": self.setting,
            "task": data.task,
            "classes": list(data.classes),
            "rows": design.n if design else len(data),
            "features": len(data.schema.columns),
            "loss": self.case.recipe.loss.spec,
            "resampling": resampling,
            "kernels": [kernel.name for kernel in kernels],
            "truth": [kernels[m].name for m in np.flatnonzero(true)],
            "rank_one": all(
                type(k.function) is Linear and k.is_univariate(data.schema) for k in kernels
            ),
            "description": data.description,
        }


def dataset_specs(study: Study) -> tuple[Any, ...]:
    """With suites expanded, and the defaults filled in."""
    if not study.datasets:
        return () if study.files != Source() else DEFAULT_DATASETS[study.kind]
    made = (
        s if isinstance(s, Dataset) else registry().create("datasets", s) for s in study.datasets
    )
    return tuple(
        each for one in made for each in (one.members if isinstance(one, Suite) else [one])
    )


def planned_cases(study: Study) -> Iterator[Planned]:
    if study.files != Source():
        name = study.files.data or next(iter(study.files.view | study.files.gram), "data")
        label = name if name.startswith("openml:") else Path(name).stem
        data = read_dataset(study.files)
        short = data.description.replace(name, Path(name).name)  # reports get shared
        yield _plan(study, label, replace(data, description=short), label)
    for spec in study.datasets:
        made = spec if isinstance(spec, Dataset) else registry().create("datasets", spec)
        if isinstance(made, Design):
            for values in product(*study.vary.values()):
                setting = dict(zip(study.vary, values))
                variant = made.but(**setting)
                yield _plan(study, variant.spec, variant, made.spec, setting)
        else:
            label, data = (made.spec, made.load()) if isinstance(made, RealData) else ("data", made)
            yield _plan(study, label, data, label)


def _plan(
    study: Study, label: str, source: Dataset | Design, family: str, setting: Any = None
) -> Planned:
    design = source if isinstance(source, Design) else None
    data = source.draw(300, np.random.default_rng(0)) if isinstance(source, Design) else source
    try:
        if not design and (study.vary or study.kind == "recovery"):
            raise InputError("this needs a synthetic dataset, whose truth is known")
        if data.is_test is not None and study.split == "loo":
            raise InputError("leave-one-out cannot be combined with a separate test file")
        own = design.dictionary() if design else "default"
        recipe = make_recipe(study, data, own)
        knows_support = bool(design) and recipe.kernels == make_kernels(own, data)
        if study.kind == "recovery" and not knows_support:
            raise InputError("recovery is measured in the dataset's own dictionary; drop --kernels")
        planned = Planned(label, Case(source, recipe, knows_support), data, family, setting or {})
        planned.training_rows(study)  # refuses data that cannot be split
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    return planned


def make_recipe(study: Study, data: Dataset, own_kernels: Any) -> Recipe:
    losses = [registry().create("losses", spec) for spec in study.loss]
    suited = [loss for loss in losses if loss.task == data.task]
    if len(suited) > 1:
        raise UnsupportedError(f"give one loss for {data.task}, not {len(suited)}")
    if data.classes:
        class_weights(study, data.classes)
    return Recipe(
        study.protocol,
        make_kernels(study.kernels or own_kernels, data),
        make_loss(next(iter(suited + losses), None), data.task),
        make_metric(study.metric, data.task),
        calibrated=study.metric != "loss",
    )
