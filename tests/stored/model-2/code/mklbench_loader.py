"""Copied into each saved model, where MLflow imports it. It must work without mklbench."""

import sys
from pathlib import Path
from typing import Any

PACKAGES = "site-packages"


def _load_pyfunc(data: str) -> Any:
    # Last on the path, so that loading a model never hides an installed mklbench.
    packages = str(Path(data).resolve().parents[1] / "code" / PACKAGES)
    if packages not in sys.path:
        sys.path.append(packages)
    from mklbench.tracking import saved_model

    return saved_model._load_pyfunc(data)
