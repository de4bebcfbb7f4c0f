"""Runs a study from its settings to its report, doing only what its folder lacks."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import loky
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mklbench.analysis.findings import listed
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.fitting.resources import memory
from mklbench.harness.caching.fingerprint import digest
from mklbench.harness.execution.executor import Executor, LocalExecutor
from mklbench.harness.execution.job import Lost
from mklbench.harness.execution.probing import probe
from mklbench.harness.execution.unit import Outcome, Unit
from mklbench.harness.execution.worker import Worker
from mklbench.harness.planning.continuation import continued
from mklbench.harness.planning.plan import Plan
from mklbench.harness.planning.study import Study
from mklbench.output.text import printable
from mklbench.records.manifest import Manifest
from mklbench.records.store import Store
from mklbench.studies import kind, outputs
from mklbench.tracking.client import Location
from mklbench.tracking.tracker import Tracker, tracking


@dataclass(frozen=True)
class Runner:
    """Where and how to run. None of this changes a result."""

    out: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    tracking_uri: str | None = None
    unit_timeout: float = 4 * 3600
    console: Console = field(default_factory=lambda: Console(stderr=True))

    def say(self, message: str) -> None:
        self.console.print(
            printable(message), markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def _prepare(self, study: Study) -> tuple[Plan, Store, list[Unit]]:
        """The plan, its folder, and the units that the folder lacks."""
        plan = kind.plan(study)
        for planned in plan.cases.values():
            if planned.info.description:
                self.say(planned.info.description)
        bases = {label: planned.info.basis for label, planned in plan.cases.items()}
        store = Store(self.out or Path("mklbench-results", f"{study.kind}-{digest(bases)[:8]}"))
        continued(store, plan)  # refuses a folder that holds anything else
        if earlier := store.claim():
            self._name_damage(list(store.damaged(earlier)), "Such units count as not yet run.")
        return plan, store, _left(plan, store)

    def _name_damage(self, files: list[Path], outcome: str) -> None:
        if files:
            more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
            self.say(f"Missing or cut short: {', '.join(map(str, files[:3]))}{more}. {outcome}")

    def _write(self, results: Results, pdf: bool = False) -> None:
        outputs.write(results, pdf)
        outcome = f"{outputs.PREDICTIONS} is left as it was; run the whole study again to mend it."
        self._name_damage(results.damaged, outcome)

    def dry_run(self, study: Study) -> str:
        plan, store, todo = self._prepare(study)
        gigabytes = plan.gigabytes()
        plan.payload.require_portable()
        with closing(LocalExecutor(plan.payload, 1)) as executor:
            fits = probe(executor, plan.payload, todo, self.unit_timeout)
        return (
            f"{len(todo):,} of {len(plan.units):,} units are left to run in {store.folder}: "
            f"about {fits:,} fits, and about {gigabytes:.2g} GB for each worker's kernels."
            + f" Open verdicts add repeats, up to {study.max_repeats}."
            * bool(plan.extensible)
        )

    def run(self, study: Study, ended: Callable[[Results], None] | None = None) -> Results:
        """The results that were asked for. The folder's files cover its whole study.

        `ended` is given each dataset's own results, as soon as they are final.
        """
        location = Location(self.tracking_uri)
        location.require_reachable()
        plan, store, todo = self._prepare(study)
        if done := len(plan.units) - len(todo):
            self.say(f"{done:,} of {len(plan.units):,} units are already done.")
        most = len(plan.units) if plan.extensible else len(todo)
        with closing(self.executor(plan, most)) as executor:
            named = [unit for unit in todo if plan.study_methods[unit.method].named]
            probe(executor, plan.payload, named, self.unit_timeout)
            with self._lock(store.folder), ExitStack() as stack:
                manifest = _begin(store, plan)
                tracker = stack.enter_context(tracking(location, store.folder, manifest))
                execute = partial(self._execute, executor, plan, store, tracker)
                unsettled = list(plan.cases)
                while unsettled := _open(plan, store, execute(unsettled), ended):
                    self.say(f"Adding repeats, since verdicts are open on {listed(unsettled)}.")
                    plan.extend(unsettled)
                    manifest = _begin(store, plan)
                executor.close()
                whole = Results(store.folder)
                self._write(whole)
                if fault := tracker.finish(whole):
                    self.say(
                        f"Logging to {location} stopped: {fault}. The results are safe, and "
                        f"`mklbench sync {store.folder}` sends them later."
                    )
        if not (earlier := len(manifest.units) - len(plan.units)):
            return whole
        others = [label for label in manifest.methods if label not in plan.study_methods]
        self.say(
            f"The files in {store.folder} also cover {earlier:,} earlier units"
            f"{f', with {listed(others)}' if others else ''}; `mklbench report {store.folder}` "
            "shows them all."
        )
        return Results(store.folder, plan.manifest().but(board=manifest.board))

    def _execute(
        self, executor: Executor, plan: Plan, store: Store, tracker: Tracker, datasets: list[str]
    ) -> Iterator[str]:
        """Runs the units that are left. Yields these datasets in order, as they end."""
        todo = _left(plan, store)  # anew, since another run may have held the lock
        coming = {unit.key for unit in todo}
        for key in store.manifest().units:
            if key not in coming:
                tracker.add(key)
        left, waiting = Counter(unit.dataset for unit in todo), deque(datasets)

        def complete() -> Iterator[str]:
            while waiting and not left[waiting[0]]:
                yield waiting.popleft()

        yield from complete()
        if not todo:
            return
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=self.console, transient=True, refresh_per_second=2) as bar:
            finished = executor.run(Worker.run, todo, self.unit_timeout)
            for unit, outcome in bar.track(finished, len(todo), description="Fitting"):
                if isinstance(outcome, Lost):
                    outcome = Outcome(unit.record(plan.payload, "failed", outcome.reason))
                store.save(unit.key, *outcome)
                tracker.add(unit.key)
                left[unit.dataset] -= 1
                if not left[unit.dataset]:
                    bar.live.stop()  # a live bar would take over the standard output
                    yield from complete()
                    bar.live.start()

    def executor(self, plan: Plan, units: int) -> Executor:
        plan.payload.require_portable()
        if self.scheduler:
            try:
                from mklbench.harness.execution.cluster import DaskExecutor
            except ImportError:
                raise InputError(
                    "--scheduler needs the dask extra: pip install distributed"
                ) from None
            return DaskExecutor(plan.payload, self.scheduler)
        fitting = max(1, int(memory.available(plan.study) / max(plan.gigabytes(), 1e-9)))
        jobs = self.jobs if self.jobs and self.jobs > 0 else loky.cpu_count()
        return LocalExecutor(plan.payload, min(jobs, fitting, units))

    def _lock(self, folder: Path) -> FileLock:
        """One process at a time writes a study's folder and its experiment."""
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock")
        try:
            lock.acquire(timeout=0).lock.release()
        except Timeout:
            self.say(f"Waiting for another run in {folder} to end.")
        return lock

    def report(self, folder: Path, pdf: bool = False) -> Results:
        Store(folder).manifest()  # refuse a folder that holds no study, before writing to it
        with self._lock(folder):
            results = Results(folder)
            self._write(results, pdf)
        return results

    def sync(self, folder: Path) -> Location:
        location, results = Location(self.tracking_uri), Results(folder)
        location.require_reachable()
        with self._lock(folder), tracking(location, folder, results.manifest) as tracker:
            for key in results.manifest.units:
                tracker.add(key)
            if fault := tracker.finish(results):
                raise InputError(f"logging to {location} stopped: {fault}")
        return location


def _begin(store: Store, plan: Plan) -> Manifest:
    """Write the manifest of the whole study that the folder is to hold."""
    snapshot = kind.kind_named(plan.study.kind).snapshot(plan)
    manifest = continued(store, plan).but(board=snapshot)
    store.begin(manifest)
    return manifest


def _open(
    plan: Plan, store: Store, datasets: Iterable[str], ended: Callable[[Results], None] | None
) -> list[str]:
    """Those of the datasets that need more repeats. The results of the others go to `ended`."""
    found, manifest, infos = [], plan.manifest(), store.manifest().datasets
    for label in datasets:
        if not (ended or label in plan.extensible):
            continue
        keys = tuple(unit.key for unit in plan.units if unit.dataset == label)
        own = manifest.but(datasets={label: infos[label]}, units=keys)
        results = Results(store.folder, own)
        if label in plan.extensible and kind.kind_named(manifest.kind).unsettled(results):
            found.append(label)
        elif ended:
            ended(results)
    return found


def _left(plan: Plan, store: Store) -> list[Unit]:
    """A unit that was skipped under `all` is not done for one who asks for it by name."""

    def is_done(unit: Unit) -> bool:
        record, info = store.load(unit.key), plan.cases[unit.dataset].info
        if record is None or store.lacks_predictions(unit.key, record, info):
            return False
        return record.converged if plan.study_methods[unit.method].named else record.final

    return [unit for unit in plan.units if not is_done(unit)]
