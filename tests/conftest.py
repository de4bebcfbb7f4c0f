import gc
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests' own processes fill the cores
os.environ.pop("MLFLOW_TRACKING_URI", None)
gc.set_threshold(50_000)  # as the command line does

# These start processes and take long. Left to the end, they would keep one core idle.
SLOWEST = ("test_faults.py", "test_dashboard.py", "test_serving.py")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOWEST)
    gc.freeze()  # the imports' objects, which every full collection would search again


@pytest.fixture(scope="session")
def real_data():
    if "MKLBENCH_TEST_DATA" not in os.environ:
        pytest.skip("set MKLBENCH_TEST_DATA to the folder of real data sets")
    return Path(os.environ["MKLBENCH_TEST_DATA"]).resolve()


@pytest.fixture(autouse=True)
def fresh_registry():
    """Plugin files that one test loads must not reach the next."""
    from mklbench.extension.registry import registry

    yield
    if registry.cache_info().currsize and registry().files:
        registry.cache_clear()


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from mklbench.tracking.client import Location

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    Location(f"sqlite:///{path}").client()
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch, empty_store):
    """The working directory, with a ready MLflow store."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(empty_store, "mlflow.db")
    return tmp_path


@pytest.fixture
def cli(folder):
    """Runs the command line in this process. Words are split at spaces; further ones are not."""
    from mklbench.cli import commands

    def run(words, *more, status=0):
        result = CliRunner().invoke(
            commands, [*words.split(), *map(str, more)], catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not laid out, for a test whose kind of report another one draws."""
    monkeypatch.setattr("mklbench.Picture.render", lambda *_: b"")


@pytest.fixture
def unlogged(monkeypatch):
    """Nothing goes to MLflow, for a test that never looks there. Logging can fail no study."""
    monkeypatch.setattr("mklbench.tracking.tracker.Tracker._log", lambda *_: None)


@pytest.fixture
def here(monkeypatch):
    from support import run_here

    return run_here(monkeypatch)
