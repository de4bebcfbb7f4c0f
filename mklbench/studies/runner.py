"""Runs a study from its settings to its report, doing only what its folder lacks."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import loky
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.fitting import memory
from mklbench.harness.executor import Executor, LocalExecutor
from mklbench.harness.fingerprint import digest
from mklbench.harness.plan import Plan
from mklbench.harness.store import Store, write_atomically
from mklbench.harness.study import Study
from mklbench.harness.unit import Unit
from mklbench.output.report import write_csv_files, write_report
from mklbench.output.text import printable
from mklbench.tracking.client import Location
from mklbench.tracking.tracker import Tracker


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

    def _prepare(self, study: Study) -> tuple[Plan, Store]:
        plan = Plan(study)
        manifest = plan.manifest()
        for dataset in manifest["datasets"].values():
            if dataset["description"]:
                self.say(dataset["description"])
        plan.check_pairs()
        hashes = {label: dataset["hash"] for label, dataset in manifest["datasets"].items()}
        store = Store(
            self.out
            or Path("mklbench-results", f"{study.kind}-{digest(plan.protocol, hashes)[:8]}")
        )
        store.check(manifest)
        return plan, store

    def dry_run(self, study: Study) -> str:
        plan, store = self._prepare(study)
        todo = [unit for unit in plan.units if not store.is_done(unit.key)]
        return (
            f"{len(todo):,} of {len(plan.units):,} units are left to run in {store.folder}: "
            f"{plan.count_fits(todo):,} fits, and about {plan.gigabytes():.2g} GB for each "
            "worker's kernels."
        )

    def run(self, study: Study) -> Results:
        location = Location(self.tracking_uri)
        plan, store = self._prepare(study)
        executor = self._executor(plan)
        location.require_reachable()
        with self._lock(store.folder):
            manifest = store.begin(plan.manifest())
            write_atomically(store.folder / "study.toml", manifest["study"])
            tracker, todo = Tracker(location, store.folder, manifest), []
            for unit in plan.units:
                if store.is_done(unit.key):
                    tracker.add(unit.key)
                else:
                    todo.append(unit)
            if len(todo) < len(plan.units):
                self.say(
                    f"{len(plan.units) - len(todo):,} of {len(plan.units):,} units are already "
                    "done."
                )
            if todo:
                self._execute(executor, plan, todo, store, tracker)
            results = _write_outputs(store.folder)
            if fault := tracker.finish(results):
                self.say(
                    f"Logging to {location} stopped: {fault}. The results are safe, and "
                    f"`mklbench sync {store.folder}` sends them later."
                )
        return results

    def _execute(
        self, executor: Executor, plan: Plan, todo: list[Unit], store: Store, tracker: Tracker
    ) -> None:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with (
            Progress(
                *columns, console=self.console, transient=True, refresh_per_second=2
            ) as progress,
            closing(executor.run(plan.kit, todo)) as finished,
        ):
            for unit, record in progress.track(finished, len(todo), description="Fitting"):
                store.save(unit.key, record)
                tracker.add(unit.key)

    def _executor(self, plan: Plan) -> Executor:
        if self.scheduler:
            try:
                from mklbench.harness.cluster import DaskExecutor
            except ImportError:
                raise InputError(
                    "--scheduler needs the dask extra: pip install distributed"
                ) from None
            return DaskExecutor(self.scheduler, self.unit_timeout)
        fitting = int(memory.available(plan.study) / max(plan.gigabytes(), 1e-9))
        return LocalExecutor(max(1, min(self.jobs or loky.cpu_count(), fitting)), self.unit_timeout)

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
            return _write_outputs(folder, pdf)

    def sync(self, folder: Path) -> Location:
        location, results = Location(self.tracking_uri), Results(folder)
        location.require_reachable()
        with self._lock(folder):
            tracker = Tracker(location, folder, results.manifest)
            for key in results.manifest["units"]:
                tracker.add(key)
            if fault := tracker.finish(results):
                raise InputError(f"logging to {location} stopped: {fault}")
        return location


def _write_outputs(folder: Path, pdf: bool = False) -> Results:
    results = Results(folder)
    write_csv_files(results)
    write_report(results, pdf)
    return results
