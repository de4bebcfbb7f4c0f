"""A model on disk: one JSON file and one file of arrays, with no pickle.

A new field of `Schema`, `Kernel`, `Encoder` or `Embedding` is stored with no change here, and one
of `Model` needs a line in `Description`. Older models get its value in `MIGRATIONS`.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from scipy import sparse

from mklbench.core.errors import InputError
from mklbench.core.wording import cause
from mklbench.data.dataset import Samples, Schema
from mklbench.extension.registry import Registry
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.model import Model
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Embedding
from mklbench.kernels.fences import UNLIMITED
from mklbench.kernels.kernel import Kernel
from mklbench.objective.losses import Logistic

FORMAT = 3
JSON, ARRAYS = "model.json", "arrays.npz"
WIDE = 10_000  # with more columns, the JSON is made small and not readable
PARTS = [field.name for field in fields(Embedding) if field.name != "kernel"]


@dataclass(frozen=True)
class Description:
    """What the JSON file holds."""

    format: int
    about: dict[str, Any]
    plugins: dict[str, str]  # for each kernel function of a plugin, its distribution or file
    schema: Schema
    classes: tuple[str, ...]
    loss: str
    log_odds: bool
    kernels: list[dict[str, Any]]


def _from_format_1(description: dict[str, Any], arrays: dict[str, Any]) -> None:
    description.update(plugins={}, log_odds=description["loss"] == Logistic.name)
    arrays["views"] = np.array([column["view"] for column in description["schema"]["columns"]], str)


def _from_format_2(description: dict[str, Any], arrays: dict[str, Any]) -> None:
    """It took every value as it was, and marked no gaps."""
    columns = len(description["schema"]["columns"])
    unlimited = np.repeat(UNLIMITED, columns, axis=1)
    arrays.update(inner=unlimited, outer=unlimited, has_gaps=np.zeros(columns, dtype=bool))


# Each turns the contents of the two files, in place, into those of the next format.
MIGRATIONS: dict[int, Callable[[dict[str, Any], dict[str, Any]], None]] = {
    1: _from_format_1,
    2: _from_format_2,
}


def write(model: Model, data: Path, about: dict[str, Any], plugins: dict[str, str]) -> None:
    arrays = {field.name: getattr(model.encoder, field.name) for field in fields(Encoder)}
    arrays |= {"free": model.free, "check": model.scores(blank_row(model.schema))}
    arrays |= vars(model.calibration) if model.calibration else {}
    kernels = []
    for m, component in enumerate(model.components):
        kernel, function = component.kernel, component.kernel.function
        arrays |= {f"{part}{m}": getattr(component, part) for part in PARTS}
        kernels.append(vars(kernel) | {"function": function.spec if function else None})
    description = Description(
        FORMAT, about, plugins, model.schema, model.classes, model.loss, model.log_odds, kernels
    )
    is_wide = len(model.schema.columns) > WIDE
    text = TypeAdapter(Description).dump_json(
        description, indent=None if is_wide else 1, exclude_defaults=is_wide
    )
    (data / JSON).write_bytes(text)
    np.savez(data / ARRAYS, allow_pickle=False, **_flatten(arrays))


class Stored:
    """The files of a model, in today's format. Its plugins must be loaded before `model`."""

    def __init__(self, data: Path) -> None:
        self.folder = data.parents[1]
        if not data.is_dir():
            raise InputError(f"{self.folder} is not a model saved by `mklbench fit`")
        with self._reading(JSON):
            saved = json.loads((data / JSON).read_bytes())
            is_newer = saved["format"] > FORMAT
        if is_newer:
            raise InputError(f"{self.folder} was saved by a newer mklbench; upgrade to open it")
        with self._reading(ARRAYS), (data / ARRAYS).open("rb") as file:
            self.arrays = _unflatten(dict(np.load(file, allow_pickle=False)))
        with self._reading(JSON):
            for older in range(saved["format"], FORMAT):
                MIGRATIONS[older](saved, self.arrays)
            self.description = TypeAdapter(Description).validate_python(saved)

    def model(self, known: Registry) -> Model:
        saved, arrays = self.description, self.arrays
        specs = {kernel.get("function") for kernel in saved.kernels} - {None}
        functions = {spec: known.create("kernels", spec) for spec in specs}
        with self._reading(f"{JSON} against {ARRAYS}"):
            components = tuple(
                Embedding(_kernel(k, functions), **{p: arrays[f"{p}{m}"] for p in PARTS})
                for m, k in enumerate(saved.kernels)
            )
            encoder = Encoder(**{field.name: arrays[field.name] for field in fields(Encoder)})
            calibration = None
            if "blend" in arrays:
                temperature = float(arrays["temperature"])
                calibration = Calibration(arrays["blend"], arrays["offset"], temperature)
            model = Model(
                saved.schema,
                saved.classes,
                saved.loss,
                saved.log_odds,
                encoder,
                components,
                arrays["free"],
                calibration,
            )
            found = model.scores(blank_row(model.schema))
            # A score may be zero by cancellation, so rounding is measured by the coefficients.
            rounding = 1e-9 * sum(abs(component.projection).sum() for component in components)
            wanted = arrays.get("check", found)
            is_same = np.allclose(found, wanted, rtol=1e-6, atol=rounding, equal_nan=True)
        if not is_same:
            changed = " or ".join(sorted(set(saved.plugins.values())))
            why = f"{changed} has changed since" if changed else "it is damaged"
            raise InputError(f"{self.folder} no longer predicts as it did when saved: {why}")
        return model

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except (MemoryError, PermissionError):
            raise
        except Exception as error:  # a broken archive raises errors of many kinds
            fault = f"it lacks {error}" if isinstance(error, KeyError) else cause(error)
            raise InputError(
                f"the model {self.folder} is damaged ({what}: {fault}); restore it, or fit it again"
            ) from None


def _kernel(saved: dict[str, Any], functions: dict[Any, Any]) -> Kernel:
    plain: dict[str, Any] = {
        key: tuple(v) if isinstance(v, list) else v for key, v in saved.items()
    }
    plain["function"] = functions.get(saved["function"])
    return Kernel(**plain)


def blank_row(schema: Schema) -> Samples:
    """A sample of missing values. Its scores pass through every array and every kernel."""
    grams = np.ones((1, len(schema.gram_ids), len(schema.grams))) if schema.grams else None
    return Samples(np.full((1, len(schema.columns)), np.nan), grams)


def _flatten(arrays: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, array in arrays.items():
        if sparse.issparse(array):
            cells = sparse.coo_array(array)
            flat |= {f"{name}.{part}": getattr(cells, part) for part in ("data", "coords", "shape")}
        else:
            flat[name] = array
    return flat


def _unflatten(flat: dict[str, Any]) -> dict[str, Any]:
    for name in [key.removesuffix(".data") for key in flat if key.endswith(".data")]:
        data, coords, shape = (flat.pop(f"{name}.{part}") for part in ("data", "coords", "shape"))
        flat[name] = sparse.csr_array((data, tuple(coords)), shape=tuple(shape))
    return flat
