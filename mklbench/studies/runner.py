"""Runs a study from its settings to its report, doing only what its folder lacks."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import loky
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mklbench.analysis.findings import listed
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.fitting.resources import memory
from mklbench.harness.caching.fingerprint import digest
from mklbench.harness.execution.children import may_fork
from mklbench.harness.execution.executor import Executor, LocalExecutor
from mklbench.harness.execution.job import Lost
from mklbench.harness.execution.probing import probe
from mklbench.harness.execution.unit import Outcome, Unit
from mklbench.harness.execution.worker import Worker
from mklbench.harness.planning import peak_memory
from mklbench.harness.planning.continuation import continued
from mklbench.harness.planning.plan import Plan
from mklbench.harness.planning.study import Study
from mklbench.output.report.look import Look
from mklbench.output.text import printable
from mklbench.records.manifest import Manifest
from mklbench.records.store import RESULTS_FOLDER, Store
from mklbench.studies import kind, outputs
from mklbench.tracking.client import Location
from mklbench.tracking.tracker import Tracker, tracking

MOST_NAMED = 3  # damaged files in a message
Ended = Callable[[Results], None]  # called with one dataset's results, once they are final


@dataclass(frozen=True)
class Runner:
    """Runs studies. Its fields say where and how, and none of them changes a result."""

    out: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    tracking_uri: str | None = None
    unit_timeout: float = 4 * 3600
    look: Look = field(default_factory=Look)
    # Whether this process runs no further study, and so gains nothing by importing MLflow itself.
    is_last: bool = False
    console: Console = field(default_factory=lambda: Console(stderr=True))

    def say(self, message: str) -> None:
        """Print a notice as it is, with no markup."""
        self.console.print(
            printable(message), markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def _say_compiling(self) -> None:
        self.say("Compiling the solvers, once: this takes about a minute, on no method's clock.")

    def _prepare(self, study: Study) -> tuple[Plan, Store, list[Unit]]:
        """Plan a study and check its folder. Returns the plan, the store and the units to run."""
        plan = kind.plan(study)
        for name, planned in plan.cases.items():
            if planned.info.description:
                which = f"{name}: " if len(plan.cases) > 1 else ""
                self.say(which + planned.info.description)
        store = Store(self.out or _default_folder(plan))
        continued(store, plan)  # refuses a folder that holds anything else
        earlier = store.claim()
        if earlier:
            self._warn_of_damage(list(store.damaged(earlier)), "Such units count as not yet run.")
        return plan, store, _units_to_run(plan, store)

    def _warn_of_damage(self, files: list[Path], consequence: str) -> None:
        """Name the damaged files, if there are any, and say what follows from the damage."""
        if not files:
            return
        named = ", ".join(map(str, files[:MOST_NAMED]))
        if len(files) > MOST_NAMED:
            named += f" and {len(files) - MOST_NAMED:,} more"
        self.say(f"Missing or cut short: {named}. {consequence}")

    def _write(self, results: Results, pdf: bool = False) -> None:
        """Write the study's tables and report, and warn of any damaged predictions."""
        outputs.write(results, pdf, self.look)
        advice = f"{outputs.PREDICTIONS} is left as it was; run the whole study again to mend it."
        self._warn_of_damage(results.damaged, advice)

    def dry_run(self, study: Study) -> str:
        """Say what running the study would take, and write nothing."""
        plan, store, todo = self._prepare(study)
        needs = peak_memory.of_plan(plan, forks=may_fork() and not self.scheduler)
        plan.payload.require_portable()
        with closing(LocalExecutor(plan.payload, 1, self._say_compiling)) as executor:
            fits = probe(executor, plan.payload, todo, self.unit_timeout)
        estimate = (
            f"{len(todo):,} of {len(plan.units):,} units are left to run in {store.folder}: "
            f"about {fits:,} fits. "
        )
        if self.scheduler:
            estimate += _on_memory(needs.peak(0), 0)
            estimate += f" Each of the cluster's workers takes about {needs.worker:,.1f} GB."
        else:
            workers = self._local_workers(plan, needs, _most_at_once(plan, todo))
            estimate += _on_memory(needs.peak(workers), workers)
        if plan.extensible:
            estimate += f" Open verdicts add repeats, up to {study.max_repeats}."
        return estimate

    def run(self, study: Study, ended: Ended | None = None) -> Results:
        """Run what the study's folder lacks, write its report, and log it to MLflow.

        Returns only the results that `study` asks for. The report also covers any other units that
        earlier runs left in the folder. `ended` is called with each dataset's results, as soon as
        they are final.
        """
        location = Location(self.tracking_uri)
        location.require_reachable()
        with tracking(location, apart=self.is_last) as tracker:
            plan, whole, fault = self._run_tracked(study, tracker, ended)
        if fault:
            self.say(
                f"Logging to {location} stopped: {fault}. The results are safe, and "
                f"`mklbench sync {whole.folder}` sends them later."
            )
        return self._asked_for(plan, whole)

    def _run_tracked(
        self, study: Study, tracker: Tracker, ended: Ended | None
    ) -> tuple[Plan, Results, str | None]:
        """Run a study. Returns its plan, all that its folder holds, and any fault in logging."""
        plan, store, todo = self._prepare(study)
        done = len(plan.units) - len(todo)
        if done:
            self.say(f"{done:,} of {len(plan.units):,} units are already done.")
        with closing(self.executor(plan, _most_at_once(plan, todo))) as executor:
            # A method that was asked for by name is refused now, if it does not suit a dataset.
            by_name = [unit for unit in todo if plan.study_methods[unit.method].named]
            probe(executor, plan.payload, by_name, self.unit_timeout)
            with self._lock(store.folder), closing(tracker):  # it may log only under the lock
                tracker.begin(store.folder, _begin(store, plan))
                self._run_until_settled(executor, plan, store, tracker, ended)
                executor.close()
                whole = Results(store.folder)
                return plan, whole, tracker.finish(whole, lambda: self._write(whole))

    def _run_until_settled(
        self, executor: Executor, plan: Plan, store: Store, tracker: Tracker, ended: Ended | None
    ) -> None:
        """Run the plan's units, and add repeats to the datasets whose verdicts stay open."""
        datasets = list(plan.cases)
        while True:
            finishing = self._run_missing_units(executor, plan, store, tracker, datasets)
            datasets = _unsettled(plan, store, finishing, ended)
            if not datasets:
                return
            self.say(f"Adding repeats, since verdicts are open on {listed(datasets)}.")
            plan.extend(datasets)
            _begin(store, plan)

    def _asked_for(self, plan: Plan, whole: Results) -> Results:
        """Narrow the folder's results to the plan's units, and say so if that leaves any out."""
        n_earlier = len(whole.manifest.units) - len(plan.units)
        if not n_earlier:
            return whole
        covered = f"{n_earlier:,} earlier units"
        others = [label for label in whole.manifest.methods if label not in plan.study_methods]
        if others:
            covered += f", with {listed(others)}"
        self.say(
            f"The files in {whole.folder} also cover {covered}; `mklbench report {whole.folder}` "
            "shows them all."
        )
        return Results(whole.folder, plan.manifest().but(board=whole.manifest.board))

    def _run_missing_units(
        self, executor: Executor, plan: Plan, store: Store, tracker: Tracker, datasets: list[str]
    ) -> Iterator[str]:
        """Run and store the units that the folder lacks, and pass every unit to the tracker.

        Yields each of `datasets`, in the order given, once all of its units are stored.
        """
        todo = _units_to_run(plan, store)  # anew, since another run may have held the lock
        keys_to_run = {unit.key for unit in todo}
        for key in store.manifest().units:
            if key not in keys_to_run:
                tracker.add(key)
        units_left = Counter(unit.dataset for unit in todo)
        waiting = deque(datasets)

        def pop_complete() -> Iterator[str]:
            """Take from the front of the queue each dataset that has no unit left to run."""
            while waiting and not units_left[waiting[0]]:
                yield waiting.popleft()

        yield from pop_complete()
        if not todo:
            return
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        # With no thread to refresh it, a worker that is lost can be replaced by a fork.
        with Progress(*columns, console=self.console, transient=True, auto_refresh=False) as bar:
            finished = executor.run(Worker.run, todo, self.unit_timeout)
            for unit, outcome in bar.track(finished, len(todo), description="Fitting"):
                if isinstance(outcome, Lost):
                    outcome = Outcome(unit.record(plan.payload, "failed", outcome.reason))
                store.save(unit.key, *outcome)
                tracker.add(unit.key)
                units_left[unit.dataset] -= 1
                if not units_left[unit.dataset]:
                    bar.live.stop()  # a live bar would take over the standard output
                    yield from pop_complete()
                    bar.live.start()

    def executor(self, plan: Plan, units: int) -> Executor:
        """A Dask cluster, or local workers for so many units at once."""
        plan.payload.require_portable()
        if self.scheduler:
            try:
                from mklbench.harness.execution.cluster import DaskExecutor
            except ImportError:
                raise InputError(
                    "--scheduler needs the dask extra: pip install distributed"
                ) from None
            return DaskExecutor(plan.payload, self.scheduler)
        workers = self._local_workers(plan, peak_memory.of_plan(plan, may_fork()), units)
        return LocalExecutor(plan.payload, workers, self._say_compiling)

    def _local_workers(self, plan: Plan, needs: peak_memory.Needs, units: int) -> int:
        """As many workers as the cores, the memory and the units allow."""
        room_for = max(1, int(memory.available(plan.study) / needs.worker))
        jobs = self.jobs if self.jobs and self.jobs > 0 else loky.cpu_count()
        return min(jobs, room_for, units)

    def _lock(self, folder: Path) -> FileLock:
        """A lock, not yet held, that lets one process write a study's folder and experiment.

        If another process holds it now, say that this one will wait.
        """
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock")
        try:
            lock.acquire(timeout=0).lock.release()
        except Timeout:
            self.say(f"Waiting for another run in {folder} to end.")
        return lock

    def report(self, folder: Path, pdf: bool = False) -> Results:
        """Write a stored study's tables and report again, with no fitting."""
        Store(folder).manifest()  # refuse a folder that holds no study, before writing to it
        with self._lock(folder):
            results = Results(folder)
            self._write(results, pdf)
        return results

    def sync(self, folder: Path) -> Location:
        """Log to MLflow whatever it lacks of a stored study. Returns where that is."""
        location = Location(self.tracking_uri)
        results = Results(folder)
        location.require_reachable()
        with self._lock(folder), tracking(location) as tracker:
            tracker.begin(folder, results.manifest)
            for key in results.manifest.units:
                tracker.add(key)
            fault = tracker.finish(results)
            if fault:
                raise InputError(f"logging to {location} stopped: {fault}")
        return location


def _on_memory(gigabytes: float, workers: int) -> str:
    """The sentences on the memory that a run with so many local workers takes."""
    words = f"At its peak the run takes about {gigabytes:,.1f} GB of memory"
    if not workers:
        return f"{words}."
    compiling = workers * peak_memory.COMPILING
    return (
        f"{words}, with {count(workers, 'worker')}. "
        f"A first run, which compiles, takes about {compiling:.1f} GB more."
    )


def _most_at_once(plan: Plan, todo: list[Unit]) -> int:
    """The units that could run side by side. With added repeats they are more than are left."""
    return len(plan.units) if plan.extensible else len(todo)


def _default_folder(plan: Plan) -> Path:
    """A folder that is named after the kind, the data and the code, so that a rerun resumes."""
    bases = {label: planned.info.basis for label, planned in plan.cases.items()}
    name = "refresh" if plan.study.refresh else plan.study.kind
    return RESULTS_FOLDER / f"{name}-{digest(bases)[:8]}"


def _begin(store: Store, plan: Plan) -> Manifest:
    """Write the manifest of the whole study that the folder is to hold."""
    return kind.kind_named(plan.study.kind).begin(store, plan.study, continued(store, plan))


def _unsettled(plan: Plan, store: Store, datasets: Iterable[str], ended: Ended | None) -> list[str]:
    """The datasets that need more repeats, among those whose units have just been run.

    Each other dataset is final, so `ended` is called with its results.
    """
    manifest = plan.manifest()
    infos = store.manifest().datasets
    unsettled = []
    for label in datasets:
        if not (ended or label in plan.extensible):
            continue
        keys = tuple(unit.key for unit in plan.units if unit.dataset == label)
        results = Results(store.folder, manifest.but(datasets={label: infos[label]}, units=keys))
        if label in plan.extensible and kind.kind_named(manifest.kind).unsettled(results):
            unsettled.append(label)
        elif ended:
            ended(results)
    return unsettled


def _units_to_run(plan: Plan, store: Store) -> list[Unit]:
    """The plan's units that have no intact result in the folder, or that are worth another try."""

    def is_done(unit: Unit) -> bool:
        record = store.load(unit.key)
        info = plan.cases[unit.dataset].info
        if record is None or store.lacks_predictions(unit.key, record, info):
            return False
        # A unit that was skipped under `all` is not done for one who asks for it by name.
        return record.converged if plan.study_methods[unit.method].named else record.final

    return [unit for unit in plan.units if not is_done(unit)]
