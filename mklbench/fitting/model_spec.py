"""How a model is fitted and tuned. The estimators and the harness share these."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.settings import parse_spec, unknown
from mklbench.data.dataset import Dataset
from mklbench.data.targets import TARGET_TYPES, Task
from mklbench.data.targets.numbers import EXPOSED_LOSS
from mklbench.extension.registry import registry
from mklbench.fitting.kernel_lists import joined
from mklbench.fitting.metrics import CurveMetric, Metric
from mklbench.fitting.wild import with_strays_as_gaps
from mklbench.kernels.dictionaries import Dictionary, Repeated
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.orthogonal import Factoring
from mklbench.kernels.special import require_suited
from mklbench.objective.losses import Loss
from mklbench.solvers.base import Solver, Stop

DEFAULT_PENALTY = "mixed"
USUAL_FOLDS = 3


class Options(Factoring):
    """The settings of a fit that are plain values, and are the same for every penalty."""

    fit_intercept: bool = True
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    folds: int = Field(default=USUAL_FOLDS, ge=2)
    n_lams: int = Field(default=8, ge=2)
    tol: float = Field(default=1e-6, gt=0, lt=1)
    # A gap of 1e-3 would save only an eighth of the steps, and change lam in one fit of fifteen.
    tuning_tol: float = Field(default=1e-4, gt=0, lt=1)
    time_limit: float | None = Field(default=None, gt=0)  # seconds for one fit
    memory_limit: float | None = Field(default=None, gt=0)  # GB; by default, what is free

    @property
    def stop(self) -> Stop:
        """When a final fit ends."""
        return Stop(self.tol, self.time_limit)

    @property
    def tuning_stop(self) -> Stop:
        """When a fit ends that only serves to choose among settings."""
        return Stop(max(self.tol, self.tuning_tol), self.time_limit, settle_support=False)


@dataclass(frozen=True)
class ModelSpec:
    """What every method of a study fits: the kernels, the loss and the options, as objects."""

    options: Options
    kernels: tuple[Kernel, ...]
    loss: Loss
    metric: Metric | None = None  # what tuning optimises, in place of the held-out loss
    calibrated: bool = True  # whether tuning rescales a classifier's outputs before it judges them
    learns: bool = False  # whether kernels learn from the labels; see `Training.learning`
    # Of several targets, on all rows: the units in which held-out losses are added up. With these,
    # each fit divides the targets by their spreads on its own rows. Without, they stay as they are.
    spreads: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, data: Dataset, options: Options, kernels: Any, loss: Any, metric: Any
    ) -> "ModelSpec":
        """Make it from the names, classes or objects that a user gave."""
        return cls(
            options,
            make_kernels(kernels, data),
            loss_for(loss, data),
            make_metric(metric, data.task),
            calibrated=metric != "loss",
            spreads=data.target_type.spreads(with_strays_as_gaps(data).target),
        )

    def at(self, lam: object) -> "ModelSpec":
        """The spec for a fit at `lam`. One that the user gives is in the targets' own units."""
        return self if lam is None else replace(self, spreads=())


def make_kernels(spec: Any, data: Dataset) -> tuple[Kernel, ...]:
    """Make the kernels of a dictionary, of a function put on each block, or of a list of such."""
    kernels = _kernels(spec, data)
    require_suited(kernels, data.schema)
    return kernels


def _kernels(spec: Any, data: Dataset) -> tuple[Kernel, ...]:
    """The kernels that a spec stands for, which may be only some of those that the data needs."""
    if isinstance(spec, str) and "," in spec:
        spec = [part.strip() for part in spec.split(",")]
    if isinstance(spec, list | tuple):
        return joined([_labelled(entry, data) for entry in spec])
    dictionary = _dictionary(spec)
    samples = data.samples if data.is_test is None else data.samples.take(~data.is_test)
    return dictionary.adapted(samples, data.schema.without_text()).build(data.schema)


def _dictionary(spec: Any) -> Dictionary:
    """The dictionary that is meant. A kernel function is repeated, where its `on` says."""
    placement = {}
    if isinstance(spec, str):
        name, parameters = parse_spec(spec)
        cls = registry().entry("kernels", name).cls
        if "on" in parameters and not issubclass(cls, Dictionary):
            placement["on"] = parameters.pop("on")
        spec = cls(**parameters)
    made = registry().create("kernels", spec)
    return made if isinstance(made, Dictionary) else Repeated(function=made, **placement)


def _labelled(entry: Any, data: Dataset) -> tuple[str, tuple[Kernel, ...]]:
    """What one entry of a list goes by, and its kernels."""
    if isinstance(entry, Kernel):
        return "", (entry,)
    label = entry if isinstance(entry, str) else registry().create("kernels", entry).spec
    return label, _kernels(entry, data)


def make_loss(spec: Any, task: Task) -> Loss:
    """Make the loss, or the task's default one, and check that it suits the task."""
    loss: Loss = registry().create("losses", spec or TARGET_TYPES[task].default_loss)
    if loss.task != task:
        raise UnsupportedError(f"the {loss.name} loss is for {loss.task}, but the task is {task}")
    return loss


def loss_for(spec: Any, data: Dataset) -> Loss:
    """Make the loss, or the default one for this data, and check that it suits the data."""
    is_exposed = data.schema.exposure is not None
    loss = make_loss(spec or (EXPOSED_LOSS if is_exposed else None), data.task)
    require_suited_loss(loss, data)
    return loss


def require_suited_loss(loss: Loss, data: Dataset) -> None:
    """Refuse a loss that cannot take the data's exposure, or its several targets."""
    default_loss = data.target_type.default_loss
    if data.target_names and loss.name != default_loss:
        raise UnsupportedError(
            f"several targets cannot share their kernels under the {loss.name} loss; use the "
            f"{default_loss} loss, or fit each target alone"
        )
    f = np.array([-1.0, 0.0, 1.0])
    if data.schema.exposure is not None and not np.allclose(loss.mean(f), np.exp(f)):
        raise UnsupportedError(
            f"an exposure needs a loss whose mean is exp(f), as {EXPOSED_LOSS}'s is, and the "
            f"{loss.name} loss is none"
        )


def make_metric(spec: Any, task: Task) -> Metric | None:
    """Make the metric to tune by. None stands for the held-out loss."""
    if spec in (None, "auto", "loss"):
        return None
    metric: Metric = registry().create("metrics", spec)
    if metric.task != task:
        raise UnsupportedError(f"{metric.name} scores {metric.task}, but the task is {task}")
    if isinstance(metric, CurveMetric):
        raise UnsupportedError(f"{metric.name} is measured in any case, but cannot be tuned for")
    return metric


def row_metric(data: Dataset) -> Metric:
    """The plainest score of this kind of target that is defined on any rows."""
    metric: Metric = registry().create("metrics", data.target_type.row_score)
    return metric


def make_solvers(spec: Any) -> tuple[Solver, ...]:
    """The solvers to choose from."""
    if spec != "auto":
        return (registry().create("solvers", spec),)
    solvers = (registry().create("solvers", name) for name in registry().names("solvers"))
    return tuple(solver for solver in solvers if solver.priority > 0)


def class_weights(options: Options, classes: tuple[str, ...]) -> list[float] | None:
    """Each class's weight, if the user gave them by name."""
    if not isinstance(options.class_weight, dict):
        return None
    for name, weight in options.class_weight.items():
        if name not in classes:
            raise unknown("class", name, classes)
        if weight < 0:
            raise InputError(f"the weight of class {name} is negative")
    return [options.class_weight.get(name, 1.0) for name in classes]
