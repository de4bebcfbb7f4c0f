import os
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session")
def real_data():
    if "MKLBENCH_TEST_DATA" not in os.environ:
        pytest.skip("set MKLBENCH_TEST_DATA to the folder of real data sets")
    return Path(os.environ["MKLBENCH_TEST_DATA"])
