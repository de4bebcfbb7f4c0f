"""Real processes, killed at awkward moments. A rerun must give an undisturbed run's results."""

import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import free_port, gone, numbers, run_here, runs, started, wait_for

from mklbench.tracking.client import Location
from mklbench.tracking.server import serving
from mklbench.tracking.tracker import Tracker

PLUGIN = Path(__file__).with_name("gate_plugin.py")
STUDY = "compare --datasets additive:n=40:M=4 --sizes none --baselines none --n-lams 3 --folds 2"
pytestmark = pytest.mark.usefixtures("undrawn")  # the commands in other processes draw theirs


def study(folder, *penalties, repeats=3):
    names = ",".join(["l1", *(penalties or [f"gated:gate={folder / 'gate'}"])])
    return [*STUDY.split(), "--plugin", str(PLUGIN), "--penalties", names, f"--repeats={repeats}"]


def waiting_worker(folder):
    return psutil.Process(int(wait_for(lambda: next(folder.glob("gate-*"), None)).name[5:]))


def assert_one_finished_run_each(uri=None, studies=1):
    logged = runs(uri)
    assert {run.info.status for run in logged} == {"FINISHED"}
    assert set(Counter(run.data.tags["mklbench.slot"] for run in logged).values()) == {studies}
    assert len(logged) == studies * (6 + 2 + 1)


@pytest.fixture
def undisturbed(cli, folder, empty_store):
    shutil.copy(empty_store, "calm.db")
    with pytest.MonkeyPatch.context() as patch:
        run_here(patch)
        patch.setattr(Tracker, "_log", lambda *_: None)
        cli("", *study(folder), "--out", "calm", "--tracking-uri", "sqlite:///calm.db")
    return numbers("calm/results.csv")


def test_signals_lose_nothing_and_leave_nothing(cli, here, folder, undisturbed):
    words = [*study(folder), "--out", "out", "--jobs", 1]
    Path("mlflow.db").unlink()
    Path("gate").touch()
    with started("mklbench", *words) as process:  # while the store is being created
        wait_for(Path("mlflow.db.lock").exists)
        family = process.children(recursive=True)
        process.kill()
        wait_for(lambda: gone(family))
    for sent in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        for marker in folder.glob("gate-*"):
            marker.unlink()
        with started("mklbench", *words) as process:
            forked = waiting_worker(folder).cmdline() == process.cmdline()
            assert forked == (sys.platform == "linux" and os.environ["OMP_NUM_THREADS"] == "1")
            family = process.children(recursive=True)
            process.send_signal(sent)
            assert process.wait() != 0
            wait_for(lambda family=family: gone(family))
    Path("gate").unlink()
    assert "1 of 6 units are already done" in cli("", *words)
    assert numbers("out/results.csv").equals(undisturbed)
    assert_one_finished_run_each()


def test_a_run_left_running_is_replaced(cli, here, folder):
    cli("", *study(folder), "--out", "out")
    Location().client().update_run(runs()[3].info.run_id, "RUNNING")
    cli("sync out")
    assert_one_finished_run_each()


def test_a_worker_that_dies_or_hangs_costs_only_its_own_unit(folder):
    """These faults strike while the plan is checked, and again in the fit."""
    faulty = study(folder, "gated:fault=crash", "gated:fault=stall", "mixed", repeats=1)
    with started("mklbench", *faulty, "--out", "out", "--jobs", 2, "--unit-timeout", 1) as process:
        assert "Traceback" not in process.stdout.read()
        assert process.wait() == 1
    found = pd.read_csv("out/results.csv")
    assert found["status"].tolist() == ["ok", "failed", "failed", "ok"]
    assert "its worker died" in found["reason"][1]
    assert "it ran for over 1 s" in found["reason"][2]


def test_a_plugin_that_exits_is_a_failed_row_with_its_message(cli, here, unlogged, folder):
    cli("", *study(folder, "gated:fault=exit", repeats=1), "--out", "out", status=1)
    assert "SystemExit: bad setting" in pd.read_csv("out/results.csv")["reason"][1]


def test_a_full_disk_is_a_clear_error_and_corrupts_nothing(cli, here, folder, undisturbed):
    cli("", *study(folder, repeats=1), "--out", "out")
    before = Path("out/results.csv").read_bytes()
    Path("out/.results.csv.partial").symlink_to("/dev/full")
    assert cli("", *study(folder), "--out", "out", status=1).endswith(
        "Error: No space left on device: out/results.csv\n"
    )
    assert Path("out/results.csv").read_bytes() == before
    cli("", *study(folder), "--out", "out")
    assert numbers("out/results.csv").equals(undisturbed)
    assert_one_finished_run_each()


def test_two_studies_at_once_on_a_new_store_in_an_awkward_folder(tmp_path, monkeypatch):
    folder = tmp_path / "a?b %20"
    folder.mkdir()
    monkeypatch.chdir(folder)
    with ExitStack() as stack:
        both = [
            stack.enter_context(started("mklbench", *study(tmp_path), "--seed", s, "--jobs", 1))
            for s in (1, 2)
        ]
        assert [process.wait() for process in both] == [0, 0]
    assert_one_finished_run_each(studies=2)
    assert [path.name for path in tmp_path.iterdir()] == [folder.name]


def test_a_server_that_is_down_is_reported_at_the_start_without_its_password(cli):
    output = cli(f"compare --tracking-uri http://me:s3cr%40t@127.0.0.1:{free_port()}", status=1)
    assert output.startswith("Error: the tracking server http://127.0.0.1:")
    assert "s3cr" not in output
    assert not Path("mklbench-results").exists()


def test_cluster_and_server_with_a_worker_the_server_and_the_parent_killed(
    cli, folder, undisturbed
):
    port, address = free_port(), f"tcp://127.0.0.1:{free_port()}"
    uri = f"http://me:s3cret@127.0.0.1:{port}"
    words = [*study(folder), "--out", "out", "--scheduler", address, "--tracking-uri", uri]
    (folder / "elsewhere").mkdir()
    quiet = {"stdout": subprocess.DEVNULL, "cwd": folder / "elsewhere"}
    with ExitStack() as stack:
        scheduler = ["--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        stack.enter_context(started("distributed.cli.dask_scheduler", *scheduler, **quiet))
        worker = [
            address,
            "--nworkers",
            2,
            "--nthreads",
            1,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        stack.enter_context(started("distributed.cli.dask_worker", *worker, **quiet))
        Path("gate").touch()
        with serving(Location(), port):
            with started("mklbench", *words) as process:
                waiting_worker(folder).kill()
                wait_for(lambda: runs(uri))
                process.kill()
            process = stack.enter_context(started("mklbench", *words))
            assert "already done" in process.stdout.readline()
        Path("gate").unlink()
        output = process.stdout.read()
        assert process.wait() == 0
        assert "The results are safe" in output
        assert numbers("out/results.csv").equals(undisturbed)

        hanging = [
            *study(folder, "gated:fault=hang", "tree", repeats=1),
            "--unit-timeout",
            3,
            "--scheduler",
            address,
        ]
        cli("", *hanging, "--out", "hang", "--tracking-uri", "sqlite:///calm.db", status=1)
        assert pd.read_csv("hang/results.csv")["status"].tolist() == ["ok", "failed", "ok"]
    with serving(Location(), port):
        output += cli("sync out --tracking-uri", uri) + cli("ui --no-browser --tracking-uri", uri)
        assert f"http://127.0.0.1:{port}/#/experiments/" in output
        assert_one_finished_run_each(uri)
    assert "s3cret" not in output
    assert not any(b"s3cret" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
