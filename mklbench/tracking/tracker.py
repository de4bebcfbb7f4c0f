"""Makes an MLflow experiment mirror a study's folder, however often it is interrupted."""

import hashlib
import json
import queue
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mklbench.analysis import findings
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.harness.caching.fingerprint import digest
from mklbench.output.dashboard import page, tabs
from mklbench.output.text import printable
from mklbench.records.manifest import Manifest
from mklbench.records.store import STUDY_FILE, Store
from mklbench.tracking import layout, views
from mklbench.tracking.client import STUDY_TAG, Location, mlflow, pages, quiet, settings

INDEX_TAG, NOTE_TAG = "mklbench.index", "mlflow.note.content"
NOTE = "mklbench: "  # a description that starts otherwise is the user's own
MOST_INDEXED = 40  # datasets; a tag's length is limited


class Mirror:
    def __init__(self, location: Location, folder: Path, manifest: Manifest) -> None:
        self.client, self.manifest, self.store = location.client(), manifest, Store(folder)
        self.experiment = self._experiment(
            location, f"{printable(folder.resolve().name)[:80]} ({manifest.id})"
        )
        self.runs: dict[str, tuple[str, str]] = {}  # slot -> (content, run id)
        self.current: set[str] = set()  # the slots that the study still has
        self._survey()

    def _experiment(self, location: Location, name: str) -> str:
        study, everything = self.manifest.id, mlflow().entities.ViewType.ALL
        found = self.client.search_experiments(
            everything, filter_string=f"tags.`{STUDY_TAG}` = '{study}'"
        )
        if not found:
            return str(
                self.client.create_experiment(name, location.artifacts(study), {STUDY_TAG: study})
            )
        if found[0].lifecycle_stage == "deleted":
            restore = f"mlflow experiments restore -x {found[0].experiment_id}"
            raise InputError(f"this study's experiment was deleted; `{restore}` brings it back")
        return str(found[0].experiment_id)

    def _survey(self) -> None:
        """Note the finished runs. We hold the folder's lock, so any others are stale."""
        stale = []
        for run in pages(
            self.client.search_runs, experiment_ids=[self.experiment], max_results=200
        ):
            if (slot := run.data.tags.get("mklbench.slot")) is None:
                continue
            if run.info.status in ("RUNNING", "KILLED") or slot in self.runs:
                stale.append(run.info.run_id)
            else:
                self.runs[slot] = run.data.tags["mklbench.content"], run.info.run_id
        for run_id in stale:
            self.client.set_terminated(run_id, "KILLED")
            self.client.delete_run(run_id)

    def put(self, run: layout.Run, files: Mapping[str, bytes] | None = None) -> str:
        content, entities = run.content, mlflow().entities
        self.current.add(run.slot)
        if (old := self.runs.get(run.slot)) and old[0] == content:
            if files and not self.client.list_artifacts(old[1]):  # they were left behind
                self._upload(old[1], files)
            return old[1]
        if old:
            self.client.delete_run(old[1])
        tags = run.tags | {"mklbench.slot": run.slot, "mklbench.content": content}
        now = int(time.time() * 1000)
        start = now - round(run.seconds * 1000)
        run_id: str = self.client.create_run(self.experiment, start, tags, run.name).info.run_id
        metrics = [entities.Metric(key, value, now, step) for key, value, step in run.metrics]
        self.client.log_batch(
            run_id, metrics, [entities.Param(*pair) for pair in run.params.items()]
        )
        if files:
            self._upload(run_id, files)
        self.client.set_terminated(run_id, "FAILED" if run.failed else "FINISHED", now)
        self.runs[run.slot] = content, run_id
        return run_id

    def _upload(self, run_id: str, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            self.client.log_artifacts(run_id, folder)

    def add_unit(self, key: str) -> None:
        if (record := self.store.load(key)) and record.results_table == "comparison":
            self.put(layout.repeat_run(self.manifest, key, record))

    def finish(self, results: Results) -> None:
        """The summaries, the saved views, and the files with the dashboard's page."""
        keys: dict[str, set[str]] = {}
        for dataset, run in layout.summary_runs(results):
            self.put(run)
            keys.setdefault(dataset, set()).update(key for key, _, _ in run.metrics)
        saved = views.of_study(results, keys)
        files = self._files(results, saved)
        hashed = digest({name: hashlib.sha256(file).hexdigest() for name, file in files.items()})
        report = self.put(layout.Run("study", "report", {"level": "study", "files": hashed}), files)
        for slot in self.runs.keys() - self.current:
            self.client.delete_run(self.runs.pop(slot)[1])
        now, indexed = int(time.time() * 1000), list(keys)[:MOST_INDEXED]
        tags = {views.VIEW_TAG + view.key: view.saved(now) for view in saved}
        index = {
            "datasets": [printable(dataset)[:80] for dataset in indexed],
            "views": list(map(layout.dataset_tag, indexed)),
        }
        tags[INDEX_TAG] = json.dumps(index | {"report": report, "updated": now}, ensure_ascii=False)
        if self.client.get_experiment(self.experiment).tags.get(NOTE_TAG, NOTE).startswith(NOTE):
            tags[NOTE_TAG] = NOTE + ", ".join(
                f"[{Path(name).stem}]({views.artifact_link(self.experiment, report, name)[1:]})"
                for name in (views.PAGE, views.REPORT)
                if name in files
            )
        for key, value in tags.items():
            self.client.set_experiment_tag(self.experiment, key, value)

    def _files(self, results: Results, saved: list[views.View]) -> dict[str, bytes]:
        paths = {name: results.folder / name for name in (*self.store.exported(), STUDY_FILE)}
        files = {name: path.read_bytes() for name, path in paths.items() if path.exists()}
        links = {"": {"Report": views.REPORT} if views.REPORT in files else {}}
        for view in saved:
            links.setdefault(view.dataset, {})[view.title] = views.link(self.experiment, view.key)
        if shown := tabs.of_study(displayed := results.displayed()):
            name, notes = results.folder.resolve().name, list(findings.notes(displayed))
            files[views.PAGE] = page.page([printable(name)], shown, links, notes).encode()
        return files


class Tracker:
    """Logs in the background while workers fit. A fault stops the logging, and not the study."""

    def __init__(self, location: Location, folder: Path, manifest: Manifest) -> None:
        self.fault: str | None = None
        self._work: queue.SimpleQueue[str | Results] = queue.SimpleQueue()
        self._abandoned = False
        self._thread = threading.Thread(
            target=self._log, args=(location, folder, manifest), daemon=True
        )
        self._thread.start()

    def _log(self, location: Location, folder: Path, manifest: Manifest) -> None:
        try:
            with quiet():
                mirror = Mirror(location, folder, manifest)
                while isinstance(item := self._work.get(), str):
                    if self._abandoned:
                        return
                    mirror.add_unit(item)
                mirror.finish(item)
        except Exception as error:
            self.fault = location.explain(error)

    def add(self, key: str) -> None:
        self._work.put(key)

    def finish(self, results: Results) -> str | None:
        """Wait until all is logged. Returns what went wrong, if anything did."""
        self._work.put(results)
        self._thread.join()
        return self.fault

    def abandon(self) -> None:
        """Let the thread end after its present run, without waiting for it."""
        self._abandoned = True
        self._work.put("")


@contextmanager
def tracking(location: Location, folder: Path, manifest: Manifest) -> Iterator[Tracker]:
    """Neither its thread nor its settings outlast the study, even one that is interrupted."""
    with settings():
        tracker = Tracker(location, folder, manifest)
        try:
            yield tracker
        finally:
            tracker.abandon()
