"""A model as an MLflow model, which can be served from its folder alone."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

from mklbench.core.errors import InputError
from mklbench.extension.registry import Registry, registry
from mklbench.fitting.model import Model
from mklbench.tracking import mklbench_loader, model_format
from mklbench.tracking.bundle import bundle, kernel_plugins
from mklbench.tracking.client import mlflow, quiet
from mklbench.tracking.serving import Served

PLUGIN_FILES = "plugins"


def save_model(model: Model, folder: Path, about: dict[str, Any]) -> None:
    plugins = kernel_plugins(component.kernel for component in model.components)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
        warnings.catch_warnings(),
        quiet(),
    ):
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        data, draft = Path(scratch, "mklbench"), Path(scratch, "model")
        packages, loader = Path(scratch, mklbench_loader.PACKAGES), Path(mklbench_loader.__file__)
        data.mkdir()
        origins = {name: entry.origin for name, entry in plugins.items()}
        model_format.write(model, data, about, origins)
        requirements = bundle(plugins.values(), packages, data / PLUGIN_FILES)
        mlflow().pyfunc.save_model(
            draft,
            loader_module=loader.stem,
            data_path=str(data),
            code_paths=[str(loader), str(packages)],
            pip_requirements=requirements,
            signature=Served(model).signature(),
            uv_project_path=scratch,  # or MLflow copies the project in the working directory
        )
        draft.rename(folder)


def load_model(folder: str | Path) -> Model:
    """Runs none of the code in the folder, so the model's plugins must be loaded already."""
    data = Path(folder, "data", "mklbench")
    stored = model_format.Stored(data)
    for name, origin in stored.description.plugins.items():
        if name not in registry().names("kernels"):
            copy = data / PLUGIN_FILES / origin
            remedy = f"give --plugin {copy}, if you trust it" if copy.is_file() else "install that"
            raise InputError(f"the model needs the kernel {name!r} of {origin}; {remedy}")
    return stored.model(registry())


def _load_pyfunc(data: str) -> Served:
    """MLflow's entry point. Saved models name this module, so it must stay where it is."""
    stored = model_format.Stored(Path(data))
    # A registry of its own keeps one model's plugin files from another's.
    known = Registry()
    for name, origin in stored.description.plugins.items():
        if name not in known.names("kernels"):
            known.load_files([Path(data, PLUGIN_FILES, origin)])
    return Served(stored.model(known))
