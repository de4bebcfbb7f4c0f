"""How a model is fitted and tuned. The estimators and the harness share these."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.settings import parse_spec, unknown
from mklbench.data.dataset import Dataset
from mklbench.data.targets import TARGET_TYPES, Task
from mklbench.extension.registry import registry
from mklbench.fitting.kernel_lists import joined
from mklbench.fitting.metrics import Metric
from mklbench.kernels.dictionaries import Dictionary, Repeated
from mklbench.kernels.factors import Factoring
from mklbench.kernels.kernel import Kernel
from mklbench.objective.losses import Loss
from mklbench.solvers.base import Solver, Stop

DEFAULT_PENALTY = "mixed"


class Options(Factoring):
    fit_intercept: bool = True
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    folds: int = Field(default=3, ge=2)
    n_lams: int = Field(default=8, ge=2)
    tol: float = Field(default=1e-6, gt=0, lt=1)
    tuning_tol: float = Field(default=1e-4, gt=0, lt=1)
    time_limit: float | None = Field(default=None, gt=0)  # seconds for one fit
    memory_limit: float | None = Field(default=None, gt=0)  # GB; by default, what is free

    @property
    def stop(self) -> Stop:
        return Stop(self.tol, self.time_limit)

    @property
    def tuning_stop(self) -> Stop:
        return Stop(max(self.tol, self.tuning_tol), self.time_limit, settle_support=False)


@dataclass(frozen=True)
class ModelSpec:
    """Options, with every name turned into its object."""

    options: Options
    kernels: tuple[Kernel, ...]
    loss: Loss
    metric: Metric | None = None  # what tuning optimises, in place of the held-out loss
    calibrated: bool = True  # whether tuning rescales a classifier's outputs before it judges them

    @classmethod
    def of(
        cls, data: Dataset, options: Options, kernels: Any, loss: Any, metric: Any
    ) -> "ModelSpec":
        """From names, classes or objects."""
        made = make_kernels(kernels, data), make_loss(loss, data.task)
        return cls(options, *made, make_metric(metric, data.task), calibrated=metric != "loss")


def make_kernels(spec: Any, data: Dataset) -> tuple[Kernel, ...]:
    """From a dictionary, from a function to put on each block, or a list of those and kernels."""
    if isinstance(spec, str) and "," in spec:
        spec = [part.strip() for part in spec.split(",")]
    if isinstance(spec, list | tuple):
        return joined([_labelled(entry, data) for entry in spec])
    placement = {}
    if isinstance(spec, str):
        name, parameters = parse_spec(spec)
        cls = registry().entry("kernels", name).cls
        if "on" in parameters and not issubclass(cls, Dictionary):
            placement["on"] = parameters.pop("on")
        spec = cls(**parameters)
    made = registry().create("kernels", spec)
    dictionary = made if isinstance(made, Dictionary) else Repeated(function=made, **placement)
    samples = data.samples if data.is_test is None else data.samples.take(~data.is_test)
    return dictionary.adapted(samples, data.schema).build(data.schema)


def _labelled(entry: Any, data: Dataset) -> tuple[str, tuple[Kernel, ...]]:
    """What one entry of a list goes by, and its kernels."""
    if isinstance(entry, Kernel):
        return "", (entry,)
    label = entry if isinstance(entry, str) else registry().create("kernels", entry).spec
    return label, make_kernels(entry, data)


def make_loss(spec: Any, task: Task) -> Loss:
    loss: Loss = registry().create("losses", spec or TARGET_TYPES[task].default_loss)
    if loss.task != task:
        raise UnsupportedError(f"the {loss.name} loss is for {loss.task}, but the task is {task}")
    return loss


def make_metric(spec: Any, task: Task) -> Metric | None:
    if spec in (None, "auto", "loss"):
        return None
    metric: Metric = registry().create("metrics", spec)
    if metric.task != task:
        raise UnsupportedError(f"{metric.name} scores {metric.task}, but the task is {task}")
    return metric


def make_solvers(spec: Any) -> tuple[Solver, ...]:
    """The solvers to choose from."""
    if spec != "auto":
        return (registry().create("solvers", spec),)
    solvers = (registry().create("solvers", name) for name in registry().names("solvers"))
    return tuple(solver for solver in solvers if solver.priority > 0)


def class_weights(options: Options, classes: tuple[str, ...]) -> list[float] | None:
    if not isinstance(options.class_weight, dict):
        return None
    for name, weight in options.class_weight.items():
        if name not in classes:
            raise unknown("class", name, classes)
        if weight < 0:
            raise InputError(f"the weight of class {name} is negative")
    return [options.class_weight.get(name, 1.0) for name in classes]
