"""Opens a saved model, for `mklbench predict` and for MLflow."""

from pathlib import Path

from mklbench.core.errors import InputError
from mklbench.extension.registry import SINGULAR, Registry, registry
from mklbench.fitting.model import Model
from mklbench.tracking.model_format import PLUGIN_FILES, Stored
from mklbench.tracking.serving import Served


def load_model(folder: str | Path) -> Model:
    """Open a model that `mklbench fit` saved.

    None of the code in the folder is run, so a plugin that the model needs for a kernel or for its
    loss must be installed or loaded already.

    Parameters
    ----------
    folder : str or Path
        The `--out` of `mklbench fit`.

    Returns
    -------
    Model
        It has `schema` and `classes`, and gives `scores(samples)` for `Samples`. Where `log_odds`
        is true, it gives `probabilities(samples)` too.

    Raises
    ------
    InputError
        If the model is damaged, needs a plugin, or no longer predicts as it did.
    """
    data = Path(folder, "data", "mklbench")
    stored = Stored(data)
    missing = next(stored.missing_plugins(registry()), None)
    if missing:
        category, name, origin = missing
        copy = data / PLUGIN_FILES / origin
        remedy = f"give --plugin {copy}, if you trust it" if copy.is_file() else "install that"
        raise InputError(f"the model needs the {SINGULAR[category]} {name!r} of {origin}; {remedy}")
    return stored.model(registry())


def _load_pyfunc(data: str) -> Served:
    """Open a model for MLflow. Saved models call this by name, so it must stay where it is."""
    stored = Stored(Path(data))
    # A registry of its own keeps one model's plugin files from another's.
    known = Registry()
    for _, _, origin in stored.missing_plugins(known):
        known.load_files([Path(data, PLUGIN_FILES, origin)])
    return Served(stored.model(known))
