"""Makes an MLflow experiment mirror a study's folder, however often it is interrupted."""

import hashlib
import json
import queue
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.output.text import printable
from mklbench.records.manifest import Manifest
from mklbench.records.store import STUDY_FILE, Store
from mklbench.tracking import layout, views
from mklbench.tracking.client import Location, mlflow

STUDY_TAG = "mklbench.study"


def pages(search: Any, **query: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(**query, page_token=token)
        yield from page
        if not (token := page.token):
            return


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

    def put(self, run: layout.Run, files: tuple[Path, ...] = ()) -> str:
        content, entities = run.content, mlflow().entities
        self.current.add(run.slot)
        if (old := self.runs.get(run.slot)) and old[0] == content:
            return old[1]
        if old:
            self.client.delete_run(old[1])
        tags = run.tags | {"mklbench.slot": run.slot, "mklbench.content": content}
        run_id: str = self.client.create_run(
            self.experiment, tags=tags, run_name=run.name
        ).info.run_id
        now = int(time.time() * 1000)
        metrics = [entities.Metric(key, value, now, step) for key, value, step in run.metrics]
        self.client.log_batch(
            run_id, metrics, [entities.Param(*pair) for pair in run.params.items()]
        )
        for file in files:
            self.client.log_artifact(run_id, file)
        self.client.set_terminated(run_id, "FAILED" if run.failed else "FINISHED")
        self.runs[run.slot] = content, run_id
        return run_id

    def add_unit(self, key: str) -> None:
        if (record := self.store.load(key)) and record.part == "comparison":
            self.put(layout.repeat_run(self.manifest, key, record))

    def finish(self, results: Results) -> None:
        """The summaries, the files and the saved views."""
        keys: dict[str, set[str]] = {dataset: set() for dataset in results.datasets}
        for dataset, run in layout.summary_runs(results):
            self.put(run)
            keys[dataset] |= {key for key, _, _ in run.metrics}
        names = [name for name in (*self.store.exported(), STUDY_FILE) if "/" not in name]
        files = tuple(path for name in sorted(names) if (path := results.folder / name).exists())
        hashed = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
        report = self.put(layout.Run("study", "report", {"level": "study", "files": hashed}), files)
        for slot in self.runs.keys() - self.current:
            self.client.delete_run(self.runs.pop(slot)[1])
        now, tags = int(time.time() * 1000), {}
        for dataset, known in keys.items():
            for level in ("summary", "repeat") if len(results.comparison) else ("summary",):
                view = f"{layout.dataset_tag(dataset)}{level}"
                search = views.search(level, layout.dataset_tag(dataset))
                name = printable(dataset) + (": single repeats" if level == "repeat" else "")
                shown = {
                    key
                    for key in known
                    if level == "summary" or not key.startswith(("learning", "slope"))
                }
                tags[views.VIEW_TAG + view] = views.saved_view(name, now, search, shown)
        index = {
            "datasets": [printable(d)[:80] for d in keys][:40],
            "views": [layout.dataset_tag(d) for d in keys][:40],
        }
        tags["mklbench.index"] = json.dumps(
            index | {"report": report, "updated": now}, ensure_ascii=False
        )
        for key, value in tags.items():
            self.client.set_experiment_tag(self.experiment, key, value)


class Tracker:
    """Logs in the background while workers fit. A fault stops the logging, and not the study."""

    def __init__(self, location: Location, folder: Path, manifest: Manifest) -> None:
        self.fault: str | None = None
        self._work: queue.SimpleQueue[str | Results] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=self._log, args=(location, folder, manifest), daemon=True
        )
        self._thread.start()

    def _log(self, location: Location, folder: Path, manifest: Manifest) -> None:
        try:
            mirror = Mirror(location, folder, manifest)
            while isinstance(item := self._work.get(), str):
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
