"""The module through which MLflow opens a saved model. Each model holds a copy of this file.

It must work where mklbench is not installed.
"""

import sys
from pathlib import Path
from typing import Any

PACKAGES = "site-packages"


def _load_pyfunc(data: str) -> Any:
    """Put the model's own copy of mklbench on the path, and open the model."""
    # Last on the path, so that loading a model never hides an installed mklbench.
    packages = str(Path(data).resolve().parents[1] / "code" / PACKAGES)
    if packages not in sys.path:
        sys.path.append(packages)
    from mklbench.tracking import saved_model

    return saved_model._load_pyfunc(data)
