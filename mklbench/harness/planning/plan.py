"""From a study's settings to the list of its units.

A *look* is a number of repeats at which a study looks at its verdicts, and may stop. Only
`--repeats auto` has more than one.
"""

from collections.abc import Collection, Iterable, Iterator

from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.extension.registry import registry
from mklbench.fitting.metrics import Metric
from mklbench.harness.caching import code
from mklbench.harness.caching.fingerprint import Fingerprint, digest
from mklbench.harness.execution.unit import Measurements, StudyMethod, Unit, WorkerPayload
from mklbench.harness.measuring.scoring import LOSS
from mklbench.harness.planning.cases import PlannedCase, plan_case
from mklbench.harness.planning.planner import Planner, Trial
from mklbench.harness.planning.sources import design_dials, sources, with_datasets
from mklbench.harness.planning.study import REPEATS, Study
from mklbench.harness.planning.study_methods import study_methods
from mklbench.records.columns import COLUMNS, Recovery, of_metric
from mklbench.records.manifest import Manifest
from mklbench.records.record import LEADING, TRAILING


class Plan:
    """The methods, datasets and units of a study.

    Making it loads the data, but runs none of a method's code, which could hang or crash.

    Attributes
    ----------
    study : Study
        The settings, resolved so that they name every method and loss.
    study_methods, cases : dict
        The methods and the datasets, by label.
    payload : WorkerPayload
        What a worker needs to run any unit.
    units : list of Unit
        The units up to each dataset's present look.
    """

    @code.read_once()
    def __init__(self, asked: Study, planner: Planner) -> None:
        registry().load_files(asked.plugins)
        self._planner = planner
        study = planner.settle(with_datasets(asked))
        if not (study.repeats or study.dataset_repeats or planner.has_verdicts):
            study = study.but(repeats=REPEATS)
        method_dials = [key for key in study.vary if key not in design_dials(study)]
        study_methods(study, planner.usual_baselines, method_dials)  # refuses a bad name early
        self.cases: dict[str, PlannedCase] = {}
        self._trials: dict[str, list[Trial]] = {}
        self._plan_cases(study)
        tasks = {planned.info.task for planned in self.cases.values()}
        self.study_methods = study_methods(study, planner.usual_baselines, method_dials, tasks)
        if not planner.has_board:
            _require_known_focus(study, self.study_methods)
        if study.decoys and all(planned.case.design for planned in self.cases.values()):
            raise InputError("--decoys is for real data; a design has false kernels of its own")
        self.study = _resolved(study, self.study_methods.values(), self.cases)

        metrics = _metrics(self.cases.values())
        _require_known_margins(study, metrics)
        cases = {label: planned.case for label, planned in self.cases.items()}
        self.payload = WorkerPayload(study.protocol, cases, self.study_methods, metrics)
        self._metrics_hash = str(Fingerprint(metrics))
        origins = {study_method.info.origin for study_method in self.study_methods.values()}
        self._versions = code.versions({"mklbench", "mlflow", *code.LIBRARIES.values(), *origins})
        self._look = dict.fromkeys(self.cases, 0)  # a position in each dataset's `looks`
        self.units = self._needed_units()

    def _plan_cases(self, study: Study) -> None:
        """Load each dataset, and fill in its case and its trials."""
        for labelled in sources(study):
            label = labelled.label
            try:
                planned = plan_case(study, labelled)
                self._trials[label] = self._planner.trials(study, planned)
            except InputError as error:
                raise InputError(f"{label}: {error}") from None
            namesake = self.cases.setdefault(label, planned)
            if namesake.info.basis != planned.info.basis:
                raise InputError(f"two different datasets are called {label}")

    @property
    def extensible(self) -> list[str]:
        """The datasets that may get more repeats."""
        return [
            label
            for label, planned in self.cases.items()
            if self._look[label] + 1 < len(planned.looks)
        ]

    def extend(self, datasets: Collection[str]) -> None:
        """Add the repeats of these datasets up to their next look."""
        for label in datasets:
            self._look[label] += 1
        self.units = self._needed_units()

    def _needed_units(self) -> list[Unit]:
        possible = [unit for label in self.cases for unit in self._units_of(label)]
        return self._planner.needed(self.study, self.cases, possible)

    def _units_of(self, dataset: str) -> Iterator[Unit]:
        """A unit for each repeat, trial and method."""
        planned = self.cases[dataset]
        shared = digest(dataset, planned.info.basis, planned.info.judged_by, self._metrics_hash)
        repeats = planned.looks[self._look[dataset]]
        for repeat in range(repeats):
            for trial in dict.fromkeys(self._trials[dataset]):
                if trial.size and repeat >= planned.looks[0]:
                    continue  # added repeats serve the verdicts, which no curve enters
                yield from self._units_of_trial(dataset, repeat, self._lean(trial, repeat), shared)

    def _lean(self, trial: Trial, repeat: int) -> Trial:
        """The trial without its path, in a repeat that the default adds for the verdicts' sake.

        A path costs an eighth of a tuned fit, and no verdict or table of a comparison rests on it.
        """
        if self.study.repeats or trial.size or repeat < REPEATS:
            return trial
        return trial._replace(measurements=trial.measurements & ~Measurements.PATH)

    def _units_of_trial(
        self, dataset: str, repeat: int, trial: Trial, shared: str
    ) -> Iterator[Unit]:
        """A unit for each method. Its key hashes all that decides its result."""
        size = trial.size
        for label, study_method in self.study_methods.items():
            info = study_method.info
            if not trial.takes(study_method, self.cases[dataset].case):
                continue
            rule = study_method.method.lam_rule(trial.rule)
            measured = trial.measurements.value
            key = digest(shared, label, info.code, info.role, repeat, size, rule, measured)
            yield Unit(key, dataset, label, repeat, size, rule, trial.measurements)

    def most_rows(self, dataset: str) -> int:
        """The training rows of a dataset's largest unit, or 0 if it has no unit."""
        all_rows = self.cases[dataset].training_rows
        return max((trial.size or all_rows for trial in self._trials[dataset]), default=0)

    def manifest(self) -> Manifest:
        """Describe the plan as a study of its own, which has no id yet."""
        methods = {
            label: study_method.info.but(listed=study_method.listed)
            for label, study_method in self.study_methods.items()
        }
        return Manifest(
            id="",
            kind=self.study.kind,
            main=self._planner.main,
            protocol=self.payload.protocol.stored(),
            datasets={label: planned.info for label, planned in self.cases.items()},
            methods=methods,
            metrics={
                metric.name: of_metric(metric.name, metric.heading, metric.greater_is_better)
                for metric in self.payload.metrics
            },
            versions=self._versions,
            study=self.study.as_file(),
            units=tuple(unit.key for unit in self.units),
        )


def _resolved(study: Study, methods: Iterable[StudyMethod], cases: dict[str, PlannedCase]) -> Study:
    """Spell out the methods, losses and repeats, so that the study outlasts new defaults."""
    listed = {method.listed: method for method in methods}
    losses = {label: planned.info.loss for label, planned in cases.items()}
    repeats = {label: planned.looks[-1] for label, planned in cases.items()}
    return study.but(
        penalties=[name for name, method in listed.items() if method.info.role == "penalty"],
        baselines=[name for name, method in listed.items() if method.info.role == "baseline"],
        labelled={name: method.spec for name, method in listed.items() if name != method.spec},
        may_skip=[name for name, method in listed.items() if not method.named],
        losses={} if study.loss else losses,
        dataset_repeats={} if study.repeats else repeats,
    )


def _metrics(cases: Iterable[PlannedCase]) -> tuple[Metric, ...]:
    """The metrics to measure: every registered one, and any other that tuning optimises."""
    registered = [registry().create("metrics", name) for name in registry().names("metrics")]
    tuned = [planned.case.model_spec.metric for planned in cases]
    metrics = {metric.name: metric for metric in registered + tuned if metric}
    for name in metrics:
        if name in (*LEADING, *COLUMNS, *TRAILING):
            raise InputError(f"the metric {name!r} has the name of another column; rename it")
    return tuple(metrics.values())


def _require_known_focus(study: Study, labels: Collection[str]) -> None:
    """Raise InputError unless any focus is on exactly one of the study's methods."""
    if not study.focus:
        return
    if len(study.focus) > 1:
        raise InputError("--focus takes one method")
    if study.focus[0] not in labels:
        raise unknown("method for --focus", study.focus[0], labels)


def _require_known_margins(study: Study, metrics: Iterable[Metric]) -> None:
    """Raise InputError if a margin is given for a score that the study does not measure."""
    if not isinstance(study.margin, dict):
        return
    scores = [*(metric.name for metric in metrics), LOSS, *Recovery.model_fields]
    for name in study.margin:
        if name not in scores:
            raise unknown("score for a margin", name, scores)
