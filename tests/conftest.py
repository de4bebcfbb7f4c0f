import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)

# These start processes and take long. Left to the end, they would keep one core idle.
SLOWEST = ("test_faults.py", "test_dashboard.py", "test_serving.py")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOWEST)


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
def here(monkeypatch):
    """Units run in this process, which spares a test the start of a worker."""
    from mklbench.harness.executor import LocalExecutor
    from mklbench.harness.worker import Worker

    ran = []

    def run(self, job, units, timeout):
        worker = Worker(self.kit)
        for unit in units:
            ran.extend([unit] * (job is Worker.run))
            yield unit, job(worker, unit)

    monkeypatch.setattr(LocalExecutor, "run", run)
    return ran
