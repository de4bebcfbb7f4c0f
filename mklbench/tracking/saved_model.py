"""A model as an MLflow model: one JSON file and one file of arrays, with no pickle."""

import json
import tempfile
from dataclasses import asdict, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.frames import new_samples
from mklbench.extension.registry import registry
from mklbench.fitting.metrics import predicted_class
from mklbench.fitting.model import Model, probabilities
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Embedding
from mklbench.kernels.kernel import Kernel
from mklbench.tracking.client import mlflow

FORMAT = 1
PARTS = ("anchors", "projection", "offset")


def save_model(model: Model, folder: Path, about: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {"free": model.free, **asdict(model.encoder)}
    kernels = []
    for m, component in enumerate(model.components):
        kernel, function = component.kernel, component.kernel.function
        arrays |= {f"{part}{m}": getattr(component, part) for part in PARTS}
        kernels.append(vars(kernel) | {"function": function.spec if function else None})
    description = {
        "format": FORMAT,
        "schema": asdict(model.schema),
        "classes": model.classes,
        "loss": model.loss,
        "kernels": kernels,
        "about": about,
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        data, draft = Path(scratch, "mklbench"), Path(scratch, "model")
        data.mkdir()
        (data / "model.json").write_text(json.dumps(description, indent=1))
        np.savez(data / "arrays.npz", **arrays)
        requirements = [f"mklbench=={version('mklbench')}"]
        mlflow().pyfunc.save_model(
            draft, loader_module=__name__, data_path=str(data), pip_requirements=requirements
        )
        draft.rename(folder)


def load_model(folder: str | Path) -> Model:
    return _read(Path(folder, "data", "mklbench"))


def _read(data: Path) -> Model:
    if not (data / "model.json").is_file():
        raise InputError(f"{data.parents[1]} is not a model saved by `mklbench fit`")
    description = json.loads((data / "model.json").read_bytes())
    if description["format"] > FORMAT:
        raise InputError(f"{data.parents[1]} was saved by a newer mklbench; upgrade to open it")
    with np.load(data / "arrays.npz", allow_pickle=False) as stored:
        arrays = dict(stored)
    saved = description["schema"]
    schema = Schema(
        tuple(Column(c["name"], tuple(c["levels"]), c["view"]) for c in saved["columns"]),
        {name: tuple(columns) for name, columns in saved["groups"].items()},
        *(tuple(saved[key]) for key in ("covariates", "grams", "gram_ids")),
    )
    components = tuple(
        Embedding(_kernel(kernel), *(arrays[f"{part}{m}"] for part in PARTS))
        for m, kernel in enumerate(description["kernels"])
    )
    encoder = Encoder(*(arrays[field.name] for field in fields(Encoder)))
    return Model(
        schema,
        tuple(description["classes"]),
        description["loss"],
        encoder,
        components,
        arrays["free"],
    )


def _kernel(saved: dict[str, Any]) -> Kernel:
    function = saved["function"] and registry().create("kernels", saved["function"])
    saved.update(function=function, columns=tuple(saved["columns"]))
    return Kernel(**saved)


def predictions(model: Model, samples: Samples) -> pd.DataFrame:
    scores = model.scores(samples)
    if not model.classes:
        return pd.DataFrame({"prediction": scores[:, 0]})
    columns: dict[str, Array] = {"prediction": np.array(model.classes)[predicted_class(scores)]}
    columns |= {
        f"score {name}": score for name, score in zip(model.classes[-scores.shape[1] :], scores.T)
    }
    if model.loss == "logistic":
        columns |= {
            f"probability {name}": p for name, p in zip(model.classes, probabilities(scores).T)
        }
    return pd.DataFrame(columns)


class _PyfuncModel:
    """Takes a DataFrame with the training columns. A view's are named `VIEW: COLUMN`."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        schema = self.model.schema
        if schema.grams:
            raise InputError("a model with Gram matrices predicts through `mklbench predict`")
        names = [column.full_name for column in schema.columns]
        if missing := [name for name in names if name not in model_input]:
            raise InputError(f"the column {missing[0]!r} is missing")
        views: dict[str, dict[str, Any]] = {}
        for column in schema.columns:
            views.setdefault(column.view, {})[column.name] = model_input[column.full_name]
        samples = new_samples({view: pd.DataFrame(cells) for view, cells in views.items()}, schema)
        return predictions(self.model, samples).set_index(model_input.index)


def _load_pyfunc(data: str) -> _PyfuncModel:
    """MLflow's entry point. Saved models name this module, so it must stay where it is."""
    return _PyfuncModel(_read(Path(data)))
