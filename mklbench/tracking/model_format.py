"""A model on disk: a JSON file, a file of arrays and perhaps an estimator's file, with no pickle.

A new field of `Schema`, `Kernel`, `Encoder`, `Embedding` or `Coding` is stored with no change here.
A new field of a `Model` needs a line in `Description`. In a model that was saved before a field
existed, the field takes its default, or the value that a function in `MIGRATIONS` gives it.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from scipy import sparse

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.wording import cause
from mklbench.data.dataset import Samples, Schema
from mklbench.data.targets import TargetType, target_type_of
from mklbench.data.text import by_key, keys
from mklbench.extension.registry import Category, Registry
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.intervals import Intervals
from mklbench.fitting.mean_model import MeanModel
from mklbench.fitting.methods import estimator_files
from mklbench.fitting.methods.estimator_model import Coding, EstimatorModel
from mklbench.fitting.model import KernelModel, Model
from mklbench.kernels.embedding import Embedding
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.fences import UNLIMITED
from mklbench.kernels.kernel import Kernel
from mklbench.objective.losses import Logistic
from mklbench.objective.risk_sets import BaselineHazard

FORMAT = 3
JSON, ARRAYS, ESTIMATOR = "model.json", "arrays.npz", "estimator.skops"
PLUGIN_FILES = "plugins"  # the folder, beside those, of the plugin files that the model needs
MEMBER = "member{}"  # the folder, beside those, of each member of a mean
INTERVALS, HAZARD = "intervals_", "hazard_"  # begin the names of their arrays
WIDE = 10_000  # columns; with more, the JSON has no indentation and omits the defaults
# The arrays that are stored for each component.
PARTS = [part.name for part in fields(Embedding) if part.name != "kernel"]
# An opened model must give its example row the scores that it gave when it was saved.
CHECK_TOLERANCE = 1e-6
ROUNDING = 1e-9  # as a share of the coefficients, since a score may be zero by cancellation

# By category and name, the distribution or the file of each plugin that a model needs.
Origins = dict[Category, dict[str, str]]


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
    task: str = ""  # by default, the one that `classes` tell
    targets: tuple[str, ...] = ()  # their names, if there are several
    has_link: bool = False  # whether predicting needs the loss itself
    loss_plugins: dict[str, str] = field(default_factory=dict)  # as `plugins`, for that loss
    coding: Coding | None = None  # of an estimator's features; a sum of kernels has none
    members: int = 0  # of a mean, each of which is stored as a model of its own

    @property
    def origins(self) -> Origins:
        """The plugins that the model needs."""
        return {"kernels": self.plugins, "losses": self.loss_plugins}

    @property
    def target_type(self) -> TargetType:
        """The kind of target that the model predicts."""
        return target_type_of(self.classes, self.task, self.targets)


def _from_format_1(description: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Format 1 had no plugins' kernels, and its encoder knew nothing of views."""
    description.update(plugins={}, log_odds=description["loss"] == Logistic.name)
    arrays["views"] = np.array([column["view"] for column in description["schema"]["columns"]], str)


def _from_format_2(description: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Format 2 took every value as it was, and marked no gaps."""
    columns = len(description["schema"]["columns"])
    unlimited = np.repeat(UNLIMITED, columns, axis=1)
    arrays.update(
        inner=unlimited, outer=unlimited, limits=unlimited, has_gaps=np.zeros(columns, dtype=bool)
    )
    arrays["is_text"] = np.zeros(columns, dtype=bool)
    arrays["typical_distances"] = np.ones(len(description["schema"].get("grams", ())))


# Each turns the contents of the two files, in place, into those of the next format.
MIGRATIONS: dict[int, Callable[[dict[str, Any], dict[str, Any]], None]] = {
    1: _from_format_1,
    2: _from_format_2,
}


def write(model: Model, data: Path, about: dict[str, Any], origins: Origins) -> None:
    """Write the model's files into the folder `data`."""
    if not isinstance(model, KernelModel | EstimatorModel | MeanModel):
        raise UnsupportedError("a model that is only code cannot be saved")
    description = Description(
        FORMAT,
        about,
        plugins=origins["kernels"],
        schema=model.schema,
        classes=model.classes,
        loss="",
        log_odds=model.log_odds,
        kernels=[_kernel_fields(kernel) for kernel in model.kernels],
        task=model.target_type.task,
        targets=model.target_type.names,
        loss_plugins=origins["losses"],
    )
    arrays = {"check": model.scores(example_row(model))}
    if model.intervals:
        arrays |= {INTERVALS + name: values for name, values in vars(model.intervals).items()}
    if model.hazard:
        arrays |= {HAZARD + name: values for name, values in model.hazard._asdict().items()}
    if not isinstance(model, MeanModel):
        arrays |= {part.name: getattr(model.encoder, part.name) for part in fields(Encoder)}
    if isinstance(model, MeanModel):
        description = replace(description, kernels=[], members=len(model.members))
        for m, member in enumerate(model.members):
            (data / MEMBER.format(m)).mkdir()
            write(member, data / MEMBER.format(m), {}, origins)
    elif isinstance(model, KernelModel):
        description = replace(description, loss=model.loss, has_link=model.link is not None)
        arrays |= _coefficients(model)
    else:
        chosen = model.without_search()
        description = replace(description, coding=chosen.coding)
        (data / ESTIMATOR).write_bytes(estimator_files.to_bytes(chosen.estimator))
    is_wide = len(model.schema.columns) > WIDE
    text = TypeAdapter(Description).dump_json(
        description, indent=None if is_wide else 1, exclude_defaults=is_wide
    )
    (data / JSON).write_bytes(text)
    np.savez(data / ARRAYS, allow_pickle=False, **_flatten(arrays))


def _coefficients(model: KernelModel) -> dict[str, Any]:
    """The arrays of a sum of kernels, by the names that they have in the file."""
    arrays = {"free": model.free}
    if model.calibration:
        arrays |= vars(model.calibration)
    for m, component in enumerate(model.components):
        arrays |= {f"{part}{m}": getattr(component, part) for part in PARTS}
    return arrays


class Stored:
    """A saved model's files, read and migrated to today's format.

    Load the plugins that `missing_plugins` names before calling `model`. `folder` is what errors
    call the model, if `data` is not in its usual place there.
    """

    def __init__(self, data: Path, folder: Path | None = None) -> None:
        self.data = data
        self.folder = folder or data.parents[1]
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

    def missing_plugins(self, known: Registry) -> Iterator[tuple[Category, str, str]]:
        """The category, name and origin of each plugin that the model needs and `known` lacks."""
        for category, by_name in self.description.origins.items():
            for name, origin in by_name.items():
                if name not in known.names(category):
                    yield category, name, origin

    def model(self, known: Registry) -> Model:
        """Build the model, and make sure that it predicts as it did when it was saved."""
        model = self._bare_model(known)
        with self._reading(f"{JSON} against {ARRAYS}"):
            model = replace(model, intervals=self._intervals(), hazard=self._hazard())
            is_same = self._predicts_as_before(model)
        if not is_same:
            saved = self.description
            changed = " or ".join(sorted({*saved.plugins.values(), *saved.loss_plugins.values()}))
            why = f"{changed} has changed since" if changed else "it is damaged"
            raise InputError(f"{self.folder} no longer predicts as it did when saved: {why}")
        return model

    def _bare_model(self, known: Registry) -> Model:
        """The model of whichever kind was saved."""
        saved = self.description
        if saved.coding:
            return self._estimator_model(saved.coding)
        if not saved.members:
            return self._kernel_model(known)
        folders = (self.data / MEMBER.format(m) for m in range(saved.members))
        members = tuple(Stored(data, self.folder).model(known) for data in folders)
        return MeanModel(saved.schema, saved.target_type, saved.log_odds, members)

    def _intervals(self) -> Intervals | None:
        names = [INTERVALS + part.name for part in fields(Intervals)]
        return (
            Intervals(*(self.arrays[name] for name in names)) if names[0] in self.arrays else None
        )

    def _hazard(self) -> BaselineHazard | None:
        names = [HAZARD + name for name in BaselineHazard._fields]
        if names[0] not in self.arrays:
            return None
        return BaselineHazard(*(self.arrays[name] for name in names))

    def _kernel_model(self, known: Registry) -> KernelModel:
        saved, arrays = self.description, self.arrays
        specs = {kernel.get("function") for kernel in saved.kernels} - {None}
        functions = {spec: known.create("kernels", spec) for spec in specs}
        link = known.create("losses", saved.loss) if saved.has_link else None
        with self._reading(f"{JSON} against {ARRAYS}"):
            components = []
            for m, kernel_fields in enumerate(saved.kernels):
                parts = {part: arrays[f"{part}{m}"] for part in PARTS}
                components.append(Embedding(_kernel(kernel_fields, functions), **parts))
            calibration = None
            is_calibrated = "blend" in arrays
            if is_calibrated:
                temperature = float(arrays["temperature"])
                calibration = Calibration(arrays["blend"], arrays["offset"], temperature)
            return KernelModel(
                saved.schema,
                saved.target_type,
                saved.log_odds,
                loss=saved.loss,
                link=link,
                encoder=self._encoder(),
                components=tuple(components),
                free=arrays["free"],
                calibration=calibration,
            )

    def _estimator_model(self, coding: Coding) -> EstimatorModel:
        saved = self.description
        with self._reading(ESTIMATOR):
            estimator = estimator_files.from_bytes((self.data / ESTIMATOR).read_bytes())
        with self._reading(f"{JSON} against {ARRAYS}"):
            return EstimatorModel(
                saved.schema, saved.target_type, saved.log_odds, estimator, self._encoder(), coding
            )

    def _encoder(self) -> Encoder:
        return Encoder(**{part.name: self.arrays[part.name] for part in fields(Encoder)})

    def _predicts_as_before(self, model: Model) -> bool:
        """Whether the example row gets its stored scores. The oldest models stored none."""
        scores = model.scores(example_row(model))
        saved_scores = self.arrays.get("check", scores)
        coefficient_size = 1.0
        for part in model.parts:
            if isinstance(part, KernelModel):
                coefficient_size += sum(abs(each.projection).sum() for each in part.components)
        rounding = ROUNDING * coefficient_size
        return np.allclose(scores, saved_scores, CHECK_TOLERANCE, atol=rounding, equal_nan=True)

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        """Turn any fault in reading `what` into one line for the user."""
        try:
            yield
        except (MemoryError, PermissionError):
            raise
        except Exception as error:  # a broken archive raises errors of many kinds
            fault = f"it lacks {error}" if isinstance(error, KeyError) else cause(error)
            raise InputError(
                f"the model {self.folder} is damaged ({what}: {fault}); restore it, or fit it again"
            ) from None


def _kernel_fields(kernel: Kernel) -> dict[str, Any]:
    """A kernel as the JSON file holds it, with its function as a spec."""
    return vars(kernel) | {"function": kernel.function.spec if kernel.function else None}


def _kernel(saved: dict[str, Any], functions: dict[Any, Any]) -> Kernel:
    """The kernel that `_kernel_fields` described. `functions` holds the functions by spec."""
    plain: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in saved.items()
    }
    plain["function"] = functions.get(saved["function"])
    return Kernel(**plain)


def example_row(model: Model) -> Samples:
    """A row that the model can score, and whose scores pass through all of its parts.

    It is all missing values, but for a training row's text. An estimator may refuse those, so it
    gets means and first levels.
    """
    schema = model.schema
    grams = np.ones((1, len(schema.gram_ids), len(schema.grams))) if schema.grams else None
    for part in model.parts:
        if isinstance(part, EstimatorModel):
            is_categorical = part.encoder.levels > 0
            return Samples(np.where(is_categorical, 0.0, part.encoder.mean)[None], grams)
    table = np.full((1, len(schema.columns)), np.nan)
    if schema.exposure is not None:
        table[0, schema.exposure] = 1
    strings: dict[float, str] = {}
    sums = [part for part in model.parts if isinstance(part, KernelModel)]
    for component in (component for each in sums for component in each.components):
        function = component.kernel.function
        if function and function.takes_text and len(component.anchors):
            table[0, list(component.kernel.columns)] = keys(component.anchors[0])
            strings |= by_key(component.anchors[0])
    return Samples(table, grams, strings=strings)


def _flatten(arrays: dict[str, Any]) -> dict[str, Any]:
    """Replace sparse arrays and those of strings by plain ones, which need no pickle."""
    flat: dict[str, Any] = {}
    for name, array in arrays.items():
        if sparse.issparse(array):
            cells = sparse.coo_array(array)
            flat |= {f"{name}.{part}": getattr(cells, part) for part in ("data", "coords", "shape")}
        elif np.asarray(array).dtype == object:
            flat[f"{name}.json"] = np.array(json.dumps(array.tolist()).encode())
        else:
            flat[name] = array
    return flat


def _unflatten(flat: dict[str, Any]) -> dict[str, Any]:
    """Put the arrays that `_flatten` replaced together again."""
    for name in [key.removesuffix(".data") for key in flat if key.endswith(".data")]:
        data, coords, shape = (flat.pop(f"{name}.{part}") for part in ("data", "coords", "shape"))
        flat[name] = sparse.csr_array((data, tuple(coords)), shape=tuple(shape))
    for key in [key for key in flat if key.endswith(".json")]:
        flat[key.removesuffix(".json")] = np.array(json.loads(flat.pop(key).item()), object)
    return flat
