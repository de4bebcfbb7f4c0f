"""From a study's settings to the list of its units."""

from collections.abc import Collection, Iterator

from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.extension.registry import registry
from mklbench.fitting import memory
from mklbench.fitting.metrics import Metric
from mklbench.harness import code
from mklbench.harness.cases import Planned, plan_case
from mklbench.harness.entrants import entrants
from mklbench.harness.fingerprint import Fingerprint, digest
from mklbench.harness.scheme import Scheme, Trial
from mklbench.harness.scoring import LOSS
from mklbench.harness.sources import design_dials, sources, with_datasets
from mklbench.harness.study import Study
from mklbench.harness.unit import Kit, Unit
from mklbench.records.columns import COLUMNS, Recovery, of_metric
from mklbench.records.manifest import Manifest
from mklbench.records.record import LEADING, TRAILING


class Plan:
    """It runs none of a method's code, which could hang or crash."""

    def __init__(self, asked: Study, scheme: Scheme) -> None:
        registry().load_files(asked.plugins)
        study, self._scheme = scheme.settle(with_datasets(asked)), scheme
        dials = [key for key in study.vary if key not in design_dials(study)]
        self.entrants = entrants(study, scheme.usual_baselines, dials)
        self.cases: dict[str, Planned] = {}
        self._trials: dict[str, list[Trial]] = {}
        for labelled in sources(study):
            label = labelled.label
            try:
                planned = plan_case(study, labelled)
                self._trials[label] = scheme.trials(study, planned)
            except InputError as error:
                raise InputError(f"{label}: {error}") from None
            if self.cases.setdefault(label, planned).info.basis != planned.info.basis:
                raise InputError(f"two different datasets are called {label}")
        chosen = {entrant.listed: entrant for entrant in self.entrants.values()}
        self.study = study.but(
            penalties=[name for name, e in chosen.items() if e.info.role == "penalty"],
            baselines=[name for name, e in chosen.items() if e.info.role == "baseline"],
            labelled={name: e.spec for name, e in chosen.items() if name != e.spec},
            may_skip=[name for name, e in chosen.items() if not e.named],
            losses={} if study.loss else {k: p.info.loss for k, p in self.cases.items()},
        )
        cases = {label: planned.case for label, planned in self.cases.items()}
        self.kit = Kit(study.protocol, cases, self.entrants, self._metrics())
        judged = [*(m.name for m in self.kit.metrics), LOSS, *Recovery.model_fields]
        for name in study.margin.keys() - judged if isinstance(study.margin, dict) else ():
            raise unknown("score for a margin", name, judged)
        self._scoring = str(Fingerprint(self.kit.metrics))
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
        tuned = [planned.case.recipe.metric for planned in self.cases.values()]
        metrics = {metric.name: metric for metric in known + tuned if metric}
        for name in metrics.keys() & {*LEADING, *COLUMNS, *TRAILING}:
            raise InputError(f"the metric {name!r} has the name of another column; rename it")
        return tuple(metrics.values())

    def _units(self, dataset: str) -> list[Unit]:
        return self._scheme.needed(self.cases[dataset], list(self._possible(dataset)))

    def _possible(self, dataset: str) -> Iterator[Unit]:
        planned = self.cases[dataset]
        shared = digest(dataset, planned.info.basis, planned.info.judged_by, self._scoring)
        for repeat in range(planned.looks[self._look[dataset]]):
            for asked, wants, size, baselines in dict.fromkeys(self._trials[dataset]):
                if size and repeat >= planned.looks[0]:
                    continue  # added repeats serve the verdicts, which no curve enters
                for label, entrant in self.entrants.items():
                    if baselines or entrant.info.role == "penalty":
                        rule, info = entrant.method.lam_rule(asked), entrant.info
                        key = digest(
                            shared, label, info.code, info.role, repeat, size, rule, wants.value
                        )
                        yield Unit(key, dataset, label, repeat, size, rule, wants)

    def gigabytes(self) -> float:
        """What one worker needs for the largest unit. Refuses a study that cannot fit."""
        # The inner folds' factors are kept beside those of all training rows.
        needs, copies = [0.0], self.study.folds if self.study.lam_rule == "cv" else 1
        for label, planned in self.cases.items():
            if sizes := [trial.size or planned.training_rows for trial in self._trials[label]]:
                data, kernels = planned.example, planned.case.recipe.kernels
                needs.append(
                    memory.require(data, kernels, max(sizes), self.study, copies, exact=True)
                )
        return max(needs)

    def manifest(self) -> Manifest:
        origins = {entrant.info.origin for entrant in self.entrants.values()}
        return Manifest(
            id="",
            kind=self.study.kind,
            main=self._scheme.main,
            protocol=self.kit.protocol.stored(),
            datasets={label: planned.info for label, planned in self.cases.items()},
            methods={label: entrant.info for label, entrant in self.entrants.items()},
            metrics={
                metric.name: of_metric(metric.name, metric.heading, metric.greater_is_better)
                for metric in self.kit.metrics
            },
            versions=code.versions({"mklbench", "mlflow", *code.LIBRARIES.values(), *origins}),
            study=self.study.to_toml(),
            units=tuple(unit.key for unit in self.units),
        )
