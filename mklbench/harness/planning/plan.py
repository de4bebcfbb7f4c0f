"""From a study's settings to the list of its units."""

from collections.abc import Collection, Iterator

from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.extension.registry import registry
from mklbench.fitting.metrics import Metric
from mklbench.fitting.resources import memory
from mklbench.harness.caching import code
from mklbench.harness.caching.fingerprint import Fingerprint, digest
from mklbench.harness.execution.unit import Unit, WorkerPayload
from mklbench.harness.measuring.scoring import LOSS
from mklbench.harness.planning.cases import Planned, plan_case
from mklbench.harness.planning.planner import Planner, Trial
from mklbench.harness.planning.sources import design_dials, sources, with_datasets
from mklbench.harness.planning.study import Study
from mklbench.harness.planning.study_methods import study_methods
from mklbench.records.columns import COLUMNS, Recovery, of_metric
from mklbench.records.manifest import Manifest
from mklbench.records.record import LEADING, TRAILING


class Plan:
    """It runs none of a method's code, which could hang or crash."""

    def __init__(self, asked: Study, planner: Planner) -> None:
        registry().load_files(asked.plugins)
        study, self._planner = planner.settle(with_datasets(asked)), planner
        dials = [key for key in study.vary if key not in design_dials(study)]
        self.study_methods = study_methods(study, planner.usual_baselines, dials)
        self.cases: dict[str, Planned] = {}
        self._trials: dict[str, list[Trial]] = {}
        for labelled in sources(study):
            label = labelled.label
            try:
                planned = plan_case(study, labelled)
                self._trials[label] = planner.trials(study, planned)
            except InputError as error:
                raise InputError(f"{label}: {error}") from None
            if self.cases.setdefault(label, planned).info.basis != planned.info.basis:
                raise InputError(f"two different datasets are called {label}")
        chosen = {study_method.listed: study_method for study_method in self.study_methods.values()}
        self.study = study.but(
            penalties=[name for name, e in chosen.items() if e.info.role == "penalty"],
            baselines=[name for name, e in chosen.items() if e.info.role == "baseline"],
            labelled={name: e.spec for name, e in chosen.items() if name != e.spec},
            may_skip=[name for name, e in chosen.items() if not e.named],
            losses={} if study.loss else {k: p.info.loss for k, p in self.cases.items()},
        )
        cases = {label: planned.case for label, planned in self.cases.items()}
        self.payload = WorkerPayload(study.protocol, cases, self.study_methods, self._metrics())
        judged = [*(m.name for m in self.payload.metrics), LOSS, *Recovery.model_fields]
        for name in study.margin.keys() - judged if isinstance(study.margin, dict) else ():
            raise unknown("score for a margin", name, judged)
        self._scoring = str(Fingerprint(self.payload.metrics))
        self._look = dict.fromkeys(self.cases, 0)
        self.units = [unit for label in self.cases for unit in self._units(label)]

    @property
    def extensible(self) -> list[str]:
        """The datasets that may get more repeats."""
        return [k for k, planned in self.cases.items() if self._look[k] + 1 < len(planned.looks)]

    def extend(self, datasets: Collection[str]) -> None:
        """Add the repeats up to their next look."""
        self._look |= {label: self._look[label] + 1 for label in datasets}
        self.units = [unit for label in self.cases for unit in self._units(label)]

    def _metrics(self) -> tuple[Metric, ...]:
        """Every registered one, and the one that tuning optimises."""
        known = [registry().create("metrics", name) for name in registry().names("metrics")]
        tuned = [planned.case.model_spec.metric for planned in self.cases.values()]
        metrics = {metric.name: metric for metric in known + tuned if metric}
        for name in metrics.keys() & {*LEADING, *COLUMNS, *TRAILING}:
            raise InputError(f"the metric {name!r} has the name of another column; rename it")
        return tuple(metrics.values())

    def _units(self, dataset: str) -> list[Unit]:
        return self._planner.needed(self.cases[dataset], list(self._possible(dataset)))

    def _possible(self, dataset: str) -> Iterator[Unit]:
        planned = self.cases[dataset]
        shared = digest(dataset, planned.info.basis, planned.info.judged_by, self._scoring)
        for repeat in range(planned.looks[self._look[dataset]]):
            for asked, measurements, size, baselines in dict.fromkeys(self._trials[dataset]):
                if size and repeat >= planned.looks[0]:
                    continue  # added repeats serve the verdicts, which no curve enters
                for label, study_method in self.study_methods.items():
                    if baselines or study_method.info.role == "penalty":
                        rule, info = study_method.method.lam_rule(asked), study_method.info
                        key = digest(
                            shared,
                            label,
                            info.code,
                            info.role,
                            repeat,
                            size,
                            rule,
                            measurements.value,
                        )
                        yield Unit(key, dataset, label, repeat, size, rule, measurements)

    def gigabytes(self) -> float:
        """What one worker needs for the largest unit. Refuses a study that cannot fit."""
        # The inner folds' factors are kept beside those of all training rows.
        needs, copies = [0.0], self.study.folds if self.study.lam_rule == "cv" else 1
        for label, planned in self.cases.items():
            if sizes := [trial.size or planned.training_rows for trial in self._trials[label]]:
                data, kernels = planned.example, planned.case.model_spec.kernels
                needs.append(
                    memory.require(data, kernels, max(sizes), self.study, copies, exact=True)
                )
        return max(needs)

    def manifest(self) -> Manifest:
        origins = {study_method.info.origin for study_method in self.study_methods.values()}
        return Manifest(
            id="",
            kind=self.study.kind,
            main=self._planner.main,
            protocol=self.payload.protocol.stored(),
            datasets={label: planned.info for label, planned in self.cases.items()},
            methods={
                label: study_method.info for label, study_method in self.study_methods.items()
            },
            metrics={
                metric.name: of_metric(metric.name, metric.heading, metric.greater_is_better)
                for metric in self.payload.metrics
            },
            versions=code.versions({"mklbench", "mlflow", *code.LIBRARIES.values(), *origins}),
            study=self.study.to_toml(),
            units=tuple(unit.key for unit in self.units),
        )
