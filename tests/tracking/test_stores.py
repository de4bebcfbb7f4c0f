"""MLflow's store: made, moved, old or busy. And what is left of our settings afterwards."""

import logging
import os
import shutil
import sqlite3
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import runs, stored, wait_for

from mklbench import InputError
from mklbench.studies.runner import Runner
from mklbench.tracking import client, dashboard
from mklbench.tracking.client import Location
from mklbench.tracking.tracker import ForkedTracker, tracking


@pytest.fixture
def study(folder):
    results = stored(Path("out"), penalties="l1", datasets="additive:n=30:M=4", lam=0.1)
    results.store.begin(results.manifest.but(id="one"))
    results.store.export({"results.csv": "", "tables/a.tex": "", "figures/b.svg": ""})
    Runner().sync(Path("out"))
    return results


def level(name):
    return next(run for run in runs() if run.data.tags["level"] == name)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_draft_of_a_new_store_is_closed(empty_store):
    """Windows could not delete it otherwise. Linux can, and lists it as deleted."""
    held = [os.readlink(fd) for fd in Path("/proc/self/fd").glob("*") if fd.is_symlink()]
    assert not [path for path in held if path.endswith("mlflow.db (deleted)")]


def test_runs_have_the_files_and_last_as_long_as_their_fits(study):
    folder = Path(level("study").info.artifact_uri.removeprefix("file://"))
    held = {str(path.relative_to(folder)) for path in folder.rglob("*.*")}
    assert held == {"dashboard.html", "results.csv", "study.toml", "tables/a.tex", "figures/b.svg"}
    info = level("repeat").info
    assert info.end_time - info.start_time == round(1000 * study.rows["seconds"].item())


def test_a_moved_project_keeps_its_files(study, folder, tmp_path_factory, monkeypatch):
    moved = tmp_path_factory.mktemp("new") / "a place"
    shutil.copytree(folder, moved)
    shutil.rmtree("mlruns")
    monkeypatch.chdir(moved)
    assert "dashboard" in dashboard.links(Location(), [])[0]
    Path("out/results.csv").write_text("changed")
    Runner().sync(Path("out"))
    assert "changed" in {path.read_text() for path in moved.glob("mlruns/**/results.csv")}
    assert not (folder / "mlruns").exists()


def test_a_study_without_a_page_opens_at_its_saved_view_until_it_is_synced(study):
    """As one that 0.1.0 logged."""
    shutil.rmtree("mlruns")
    links, (advice,) = dashboard.links(Location(), [])
    assert "viewStateShareKey" in next(iter(links.values()))
    assert "mklbench sync" in advice
    Runner().sync(Path("out"))
    assert next(iter(dashboard.links(Location(), [])[0])) == "dashboard"


def test_a_store_that_cannot_be_opened_gets_a_short_error(cli):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    assert "mlflow db upgrade sqlite:///" in cli("ui", status=1)
    Path("text.db").write_text("no database, but long enough to look like one" * 9)
    assert "cannot be opened" in cli("ui --tracking-uri sqlite:///text.db", status=1)


@pytest.mark.parametrize("refusal", [b"Slow down", b'{"message": "Slow down"}'])
def test_a_busy_server_is_waited_for_but_not_for_ever(monkeypatch, refusal):
    statuses = []

    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status := statuses.pop() if statuses else 200)
            self.end_headers()
            self.wfile.write(b"{}" if status == 200 else refusal)

    monkeypatch.setattr(client, "PAUSES", (0,) * len(client.PAUSES))
    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        location = Location(f"http://127.0.0.1:{server.server_port}")
        try:
            statuses += [429] * 7
            location.require_reachable()
            assert not statuses
            statuses += [429] * 99
            with pytest.raises(InputError, match="Slow down"):
                location.require_reachable()
        finally:
            server.shutdown()


def test_no_setting_outlasts_a_study_even_an_interrupted_one(study, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "77")
    caplog.set_level(logging.DEBUG, "urllib3")
    logger = logging.getLogger("urllib3")
    with (
        pytest.raises(KeyboardInterrupt),
        tracking(Location()) as tracker,
    ):
        tracker.begin(Path("out"), study.store.manifest())
        wait_for(lambda: logger.level == logging.CRITICAL)
        raise KeyboardInterrupt
    wait_for(lambda: logger.level == logging.DEBUG, 30)
    left = {name: os.environ[name] for name in client.SETTINGS if name in os.environ}
    assert left == {"MLFLOW_HTTP_REQUEST_TIMEOUT": "77"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_the_report_is_written_though_the_logging_process_dies(study, monkeypatch):
    monkeypatch.setattr("mklbench.tracking.tracker._serve", lambda *_: os._exit(1))
    written = []
    with closing(ForkedTracker(Location())) as tracker:
        tracker.begin(Path("out"), study.store.manifest())
        tracker.add(study.manifest.units[0])
        assert "its process died" in tracker.finish(study, lambda: written.append("report"))
    assert written == ["report"]
