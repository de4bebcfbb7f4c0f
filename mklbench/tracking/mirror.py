"""Makes an MLflow experiment mirror a study's folder, however often it is interrupted."""

import hashlib
import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mklbench.analysis import findings
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.harness.caching.fingerprint import digest
from mklbench.output.dashboard import page, tabs
from mklbench.output.text import printable
from mklbench.records.manifest import Manifest
from mklbench.records.store import STUDY_FILE, Store
from mklbench.tracking import addresses, layout, views
from mklbench.tracking.client import STUDY_TAG, Location, mlflow, pages

NOTE_TAG = "mlflow.note.content"  # an experiment's description
SLOT_TAG = "mklbench.slot"
CONTENT_TAG = "mklbench.content"
NOTE = "mklbench: "  # a description that starts otherwise is the user's own
MOST_INDEXED = 40  # datasets; a tag's length is limited
LONGEST_NAME = 80  # of a folder in an experiment's name, and of a dataset in the index


class LoggedRun(NamedTuple):
    """A run that MLflow holds."""

    content: str  # as in `layout.Run`
    id: str


class _Overview(NamedTuple):
    """What MLflow shows of a whole study, as far as it needs none of the study's files."""

    datasets: list[str]
    saved_views: list[views.SavedView]
    tabs: list[page.Tab]
    notes: list[str]
    overall: list[findings.Answer]


def _now() -> int:
    """The time in milliseconds, as MLflow keeps it."""
    return int(time.time() * 1000)


class Mirror:
    """A study's MLflow experiment, which is kept in step with the study's folder.

    A run is logged only if its slot (see `layout`) does not already hold the same content.
    """

    def __init__(self, location: Location, folder: Path, manifest: Manifest) -> None:
        self.client = location.client()
        self.manifest = manifest
        self.store = Store(folder)
        name = printable(folder.resolve().name)[:LONGEST_NAME]
        self.experiment = self._experiment(location, f"{name} ({manifest.id})")
        self.runs: dict[str, LoggedRun] = {}  # by slot
        self.current: set[str] = set()  # the slots that the study still has
        self._overview: _Overview | None = None
        self._read_logged_runs()

    def _experiment(self, location: Location, name: str) -> str:
        """The id of the study's experiment, which is created under this name if it is missing."""
        study = self.manifest.id
        everything = mlflow().entities.ViewType.ALL
        existing = self.client.search_experiments(
            everything, filter_string=f"tags.`{STUDY_TAG}` = '{study}'"
        )
        if not existing:
            return str(
                self.client.create_experiment(name, location.artifacts(study), {STUDY_TAG: study})
            )
        if existing[0].lifecycle_stage == "deleted":
            restore = f"mlflow experiments restore -x {existing[0].experiment_id}"
            raise InputError(f"this study's experiment was deleted; `{restore}` brings it back")
        return str(existing[0].experiment_id)

    def _read_logged_runs(self) -> None:
        """Fill `runs` with the finished runs, and delete unfinished and duplicate ones.

        This process holds the study's lock, so no other can still be writing an unfinished run.
        """
        stale = []
        for run in pages(
            self.client.search_runs, experiment_ids=[self.experiment], max_results=200
        ):
            slot = run.data.tags.get(SLOT_TAG)
            if slot is None:  # it mirrors nothing in the folder
                continue
            if run.info.status in ("RUNNING", "KILLED") or slot in self.runs:
                stale.append(run.info.run_id)
            else:
                self.runs[slot] = LoggedRun(run.data.tags[CONTENT_TAG], run.info.run_id)
        for run_id in stale:
            self.client.set_terminated(run_id, "KILLED")
            self.client.delete_run(run_id)

    def put(self, run: layout.Run, files: Mapping[str, bytes] | None = None) -> str:
        """Make the run's slot hold this run with these files, and return its id."""
        self.current.add(run.slot)
        old = self.runs.get(run.slot)
        if old and old.content == run.content:
            if files and not self.client.list_artifacts(old.id):  # as when the database moved alone
                self._upload(old.id, files)
            return old.id
        if old:
            self.client.delete_run(old.id)
        self.runs[run.slot] = self._create(run, files)
        return self.runs[run.slot].id

    def _create(self, run: layout.Run, files: Mapping[str, bytes] | None) -> LoggedRun:
        """Log a run from start to end. One that is cut short stays RUNNING, and so is stale."""
        entities = mlflow().entities
        content = run.content
        tags = run.tags | {SLOT_TAG: run.slot, CONTENT_TAG: content}
        now = _now()
        start = now - round(run.seconds * 1000)
        run_id = self.client.create_run(self.experiment, start, tags, run.name).info.run_id
        metrics = [entities.Metric(key, value, now, step) for key, value, step in run.metrics]
        params = [entities.Param(key, value) for key, value in run.params.items()]
        self.client.log_batch(run_id, metrics, params)
        if files:
            self._upload(run_id, files)
        self.client.set_terminated(run_id, "FAILED" if run.failed else "FINISHED", now)
        return LoggedRun(content, run_id)

    def _upload(self, run_id: str, files: Mapping[str, bytes]) -> None:
        """Log files, which are given by their paths within the run, as a run's artifacts."""
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            self.client.log_artifacts(run_id, folder)

    def add_unit(self, key: str) -> None:
        """Log a stored unit's run. The points of a curve get none of their own."""
        record = self.store.load(key)
        if record and record.results_table == "comparison":
            self.put(layout.repeat_run(self.manifest, key, record))

    def summarise(self, results: Results) -> None:
        """Log the summary runs, and work out what the saved views and the dashboard show."""
        metric_keys: dict[str, set[str]] = {}
        for dataset, run in layout.summary_runs(results):
            self.put(run)
            metric_keys.setdefault(dataset, set()).update(key for key, _, _ in run.metrics)
        displayed = results.displayed()
        self._overview = _Overview(
            datasets=list(metric_keys),
            saved_views=views.of_study(results, metric_keys),
            tabs=tabs.of_study(displayed),
            notes=list(findings.notes(displayed)),
            overall=tabs.overall(displayed),
        )

    def finish(self) -> None:
        """After `summarise`, log the files and the views, and delete runs that the study lost."""
        overview = self._overview
        assert overview
        files = self._files(overview)
        hashes = {name: hashlib.sha256(file).hexdigest() for name, file in files.items()}
        report_run = layout.Run("study", "report", {"level": "study", "files": digest(hashes)})
        report_id = self.put(report_run, files)
        for slot in self.runs.keys() - self.current:
            self.client.delete_run(self.runs.pop(slot).id)

        now = _now()
        tags = {addresses.VIEW_TAG + view.key: view.saved(now) for view in overview.saved_views}
        tags[addresses.INDEX_TAG] = _index(overview.datasets[:MOST_INDEXED], report_id, now)
        description = self.client.get_experiment(self.experiment).tags.get(NOTE_TAG, NOTE)
        if description.startswith(NOTE):
            tags[NOTE_TAG] = self._description(report_id, files)
        for key, value in tags.items():
            self.client.set_experiment_tag(self.experiment, key, value)

    def _description(self, report: str, files: Mapping[str, bytes]) -> str:
        """Markdown with links to the pages among the files of the run `report`."""
        links = []
        for name in (addresses.PAGE, addresses.REPORT):
            if name in files:
                address = addresses.artifact_link(self.experiment, report, name).removeprefix("/")
                links.append(f"[{Path(name).stem}]({address})")
        return NOTE + ", ".join(links)

    def _files(self, overview: _Overview) -> dict[str, bytes]:
        """The study's exported files by their paths, and the dashboard's page."""
        folder = self.store.folder
        paths = {name: folder / name for name in (*self.store.exported(), STUDY_FILE)}
        files = {name: path.read_bytes() for name, path in paths.items() if path.exists()}
        # The page's links by dataset and title. Those under "" are for the whole study.
        links = {"": {"Report": addresses.REPORT} if addresses.REPORT in files else {}}
        for view in overview.saved_views:
            links.setdefault(view.dataset, {})[view.title] = addresses.link(
                self.experiment, view.key
            )
        if overview.tabs:
            name = printable(folder.resolve().name)
            html = page.page([name], overview.tabs, links, overview.notes, overview.overall)
            files[addresses.PAGE] = html.encode()
        return files


def _index(datasets: list[str], report: str, now: int) -> str:
    """The value of INDEX_TAG. `report` is the id of the run with the study's files."""
    index = {
        "datasets": [printable(dataset)[:LONGEST_NAME] for dataset in datasets],
        "views": [layout.dataset_tag(dataset) for dataset in datasets],
        "report": report,
        "updated": now,
    }
    return json.dumps(index, ensure_ascii=False)
