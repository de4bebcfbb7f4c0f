"""From a study's settings to the list of its units."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.settings import summary_line
from mklbench.extension.registry import registry
from mklbench.fitting import memory
from mklbench.fitting.recipe import make_solvers
from mklbench.fitting.training import Training
from mklbench.harness.cases import Planned, dataset_specs, planned_cases
from mklbench.harness.fingerprint import code_hash, digest
from mklbench.harness.study import LamRule, Protocol, Study, plain, with_defaults
from mklbench.harness.unit import FORMAT, Kit, Method, Unit
from mklbench.objective.penalty import Baseline, Penalty
from mklbench.solvers import driver

LIBRARIES = ("mklbench", "numpy", "scipy", "scikit-learn", "cvxpy", "clarabel", "numba", "mlflow")
RECOVERY_SIZES = (50, 100, 200, 400)


class Plan:
    def __init__(self, asked: Study) -> None:
        registry().load_files(asked.plugins)
        study = with_defaults(asked).but(
            datasets=dataset_specs(asked), lam_rule=_default_rule(asked)
        )
        self.methods = dict(_methods(study))
        self.cases: dict[str, Planned] = {}
        for planned in planned_cases(study):
            if self.cases.setdefault(planned.label, planned).content() != planned.content():
                raise InputError(f"two different datasets are called {planned.label}")
        chosen = {method.penalty.spec: method for method in self.methods.values()}
        self.study = study.but(
            penalties=[m.penalty for m in chosen.values() if m.role == "penalty"],
            baselines=[m.penalty for m in chosen.values() if m.role == "baseline"],
            may_skip=[spec for spec, method in chosen.items() if not method.named],
        )
        metrics = tuple(registry().create("metrics", name) for name in registry().names("metrics"))
        cases = {label: planned.case for label, planned in self.cases.items()}
        self.kit = Kit(study.protocol, cases, self.methods, metrics)
        self.units = [unit for planned in self.cases.values() for unit in self._units(planned)]

    @property
    def protocol(self) -> dict[str, Any]:
        settings = {key: getattr(self.study, key) for key in Protocol.model_fields}
        return dict(plain(settings | {"memory_limit": None}))

    def _units(self, planned: Planned) -> Iterator[Unit]:
        study, data = self.study, planned.example
        assert study.lam_rule
        if not planned.design and study.lam_rule in ("holdout", "spectrum"):
            raise InputError(
                f"{planned.label}: lam_rule {study.lam_rule} needs a synthetic dataset"
            )
        repeats = study.repeats
        if study.split == "loo" and not planned.design:
            repeats = len(data) if data.clusters is None else len(np.unique(data.clusters))
        metrics = sorted((metric.name, code_hash(metric)) for metric in self.kit.metrics)
        shared = digest(
            FORMAT, planned.label, planned.content(), planned.code(), self.protocol, metrics
        )
        codes = {
            label: digest(
                plain(dict(m.penalty)), *(code_hash(p) + p.spec for p in (m.penalty, *m.solvers))
            )
            for label, m in self.methods.items()
        }
        sizes = [None] * (study.kind == "compare") + self._sizes(planned)
        for repeat in range(repeats):
            for size in sizes:
                for label, method in self.methods.items():
                    if size and study.kind == "compare" and method.role == "baseline":
                        continue
                    rule = self._rule(planned, method.penalty, size)
                    key = digest(shared, label, codes[label], repeat, size, rule)
                    yield Unit(
                        key,
                        planned.label,
                        label,
                        repeat,
                        "curve" if size else "comparison",
                        rule,
                        size,
                    )

    def _sizes(self, planned: Planned) -> list[Any]:
        study, design = self.study, planned.design
        if study.kind == "compare":
            return (
                [] if not design else list(design.sizes[:4] if study.sizes is None else study.sizes)
            )
        if study.split == "loo":
            raise InputError("learning curves need random splits, not leave-one-out")
        if design:
            return sorted(
                study.sizes or (RECOVERY_SIZES if study.kind == "recovery" else design.sizes)
            )
        rows = planned.training_rows(study)
        if study.sizes and max(study.sizes) > rows:
            raise InputError(
                f"{planned.label} has {rows} training rows, fewer than {max(study.sizes)}"
            )
        return sorted(
            study.sizes or {rows >> halvings for halvings in range(5) if rows >> halvings >= 20}
        )

    def _rule(self, planned: Planned, penalty: Penalty, size: int | None) -> LamRule:
        rule = self.study.lam_rule
        assert rule
        if self.study.kind == "compare" and size and rule != "fixed":
            rule = "schedule"
        if rule in ("schedule", "spectrum") and not (planned.design and size):
            return "cv"
        return "holdout" if rule in ("schedule", "spectrum") and not _has_theory(penalty) else rule

    def check_pairs(self) -> None:
        """A method that was asked for by name must suit every dataset."""
        for planned in self.cases.values():
            data = planned.example
            few = data.take(np.unique(np.linspace(0, len(data) - 1, 30).astype(int)))
            training = Training(few, planned.case.recipe)
            for label, method in self.methods.items():
                try:
                    if method.named:
                        variant = method.penalty.variants(training.recipe.kernels)[0]
                        driver.choose(method.solvers, training.space(variant).problems[0], variant)
                except UnsupportedError as error:
                    raise InputError(f"{label} cannot run on {planned.label}: {error}") from None
                except Exception:
                    continue  # any other fault becomes a failed row, and the other methods go on

    def count_fits(self, units: list[Unit]) -> int:
        study, total = self.study, 0
        for unit in units:
            planned, fits = self.cases[unit.dataset], 1
            if unit.rule in ("cv", "holdout"):
                variants = self.methods[unit.method].penalty.variants(planned.case.recipe.kernels)
                fits += study.n_lams * (
                    1 + len(variants) * (study.folds if unit.rule == "cv" else 1)
                )
            classes = len(planned.example.classes)
            total += fits * (classes if classes > 2 else 1)
        return total

    def gigabytes(self) -> float:
        """What one worker needs for the largest unit. Refuses a study that cannot fit."""
        needs = []
        for planned in self.cases.values():
            own = [planned.training_rows(self.study)] * (self.study.kind == "compare")
            rows, kernels = max(own + self._sizes(planned)), planned.case.recipe.kernels
            # The inner folds' factors are kept beside those of all training rows.
            copies = self.study.folds if self.study.lam_rule == "cv" else 1
            needs.append(
                memory.require(planned.example, kernels, rows, self.study, copies, exact=True)
            )
        return max(needs)

    def manifest(self) -> dict[str, Any]:
        versions = {"python": platform.python_version()}
        for name in {*LIBRARIES, *(method.origin for method in self.methods.values())}:
            with suppress(PackageNotFoundError, ValueError):
                versions[name] = version(name)
        methods = {
            label: {
                "name": method.penalty.name,
                "role": method.role,
                "formula": summary_line(type(method.penalty)),
                "source": method.penalty.source,
                "origin": method.origin,
                "colour": method.penalty.colour,
                "auto": len(method.solvers) > 1,
            }
            for label, method in self.methods.items()
        }
        return {
            "format": FORMAT,
            "kind": self.study.kind,
            "protocol": self.protocol,
            "datasets": {
                label: planned.describe(self.study) for label, planned in self.cases.items()
            },
            "methods": methods,
            "versions": dict(sorted(versions.items())),
            "study": self.study.to_toml(),
            "units": [unit.key for unit in self.units],
        }


def _default_rule(study: Study) -> LamRule:
    if (study.lam is None) == (study.lam_rule == "fixed") and study.lam_rule:
        raise InputError("lam and the lam_rule 'fixed' go together")
    if study.lam_rule in ("schedule", "spectrum") and study.kind == "compare":
        raise InputError(f"the lam_rule {study.lam_rule} is for `rates` and `recovery`")
    return study.lam_rule or (
        "fixed" if study.lam else "schedule" if study.kind == "rates" else "cv"
    )


def _has_theory(penalty: Penalty) -> bool:
    return type(penalty).theory is not Penalty.theory


def _methods(study: Study) -> Iterator[tuple[str, Method]]:
    known = registry()
    classes = [entries[0].cls for entries in known.entries["penalties"].values()]
    baselines = [cls for cls in classes if issubclass(cls, Baseline)]
    usual = [cls.name for cls in baselines if cls.by_default and study.kind == "compare"]
    wanted: list[tuple[Any, bool]] = []
    for specs, everything in (
        (study.penalties, [cls for cls in classes if cls not in baselines]),
        (study.baselines or (), baselines),
    ):
        for spec in specs:
            if spec != "none":
                wanted += (
                    [(cls.name, False) for cls in everything] if spec == "all" else [(spec, True)]
                )
    wanted += [(name, False) for name in usual if study.baselines is None]
    if not wanted:
        raise InputError("there is no penalty to run")
    for spec, named in wanted:
        penalty = known.create("penalties", spec)
        named = named and penalty.spec not in study.may_skip
        for choice in study.solvers:
            solvers = make_solvers(choice)
            suffix = f" [{'auto' if choice == 'auto' else solvers[0].spec}]" * (
                len(study.solvers) > 1
            )
            yield (
                penalty.spec + suffix,
                Method(penalty, solvers, known.origin("penalties", penalty), named),
            )
