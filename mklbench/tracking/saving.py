"""Saves a model as an MLflow model, which can be served from its folder alone."""

import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mklbench.core.errors import UnsupportedError
from mklbench.core.settings import Named
from mklbench.extension.registry import Category, Registration, registry
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import Lesson
from mklbench.fitting.methods.method import Method
from mklbench.fitting.methods.scikit_learn import ScikitLearn
from mklbench.fitting.model import KernelModel, Model, link_of
from mklbench.kernels.kernel import Kernel
from mklbench.objective.losses import Loss
from mklbench.tracking import mklbench_loader, model_format
from mklbench.tracking.bundle import FRAMEWORK, bundle
from mklbench.tracking.client import mlflow, quiet
from mklbench.tracking.serving import Served

NOUNS = {"kernels": "kernel function", "losses": "loss"}


def require_storable(method: Method, lesson: Lesson, name: str) -> None:
    """Refuse, before the fit, a model that could not be saved safely or opened again."""
    reason = method.why_unstorable(lesson)
    if reason:
        raise UnsupportedError(
            f"a model of {name} cannot be saved: {reason}. Without --out, it is only scored"
        )
    if not isinstance(method, ScikitLearn):  # which uses neither the kernels nor the loss
        _needed_plugins(lesson.training.model_spec.kernels, link_of(lesson.loss))


def describe_fit(fitted: Fitted, spec: str) -> dict[str, Any]:
    """The facts about a fit that a saved model keeps for human readers. `spec` is its method."""
    facts: dict[str, Any] = {"penalty": spec, "parameters": fitted.parameters}
    solver = fitted.solver_details()
    if solver and solver.penalty:
        facts = {"penalty": solver.penalty.spec, "lam": solver.lam}
    return facts | {"gap": fitted.gap, "status": fitted.status}


def save_model(model: Model, folder: Path, about: dict[str, Any]) -> None:
    """Write the model, with the code that it needs, into a folder that appears only when whole."""
    links = (part.link for part in model.parts if isinstance(part, KernelModel))
    link = next(links, None)  # the members of a mean share their loss
    plugins = _needed_plugins(model.kernels, link)
    origins = {
        category: {name: entry.origin for name, entry in by_name.items()}
        for category, by_name in plugins.items()
    }
    entries = [entry for by_name in plugins.values() for entry in by_name.values()]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
        warnings.catch_warnings(),
        quiet(),
    ):
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        data = Path(scratch, "mklbench")
        data.mkdir()
        model_format.write(model, data, about, origins)
        packages = Path(scratch, mklbench_loader.PACKAGES)
        requirements = bundle(entries, packages, data / model_format.PLUGIN_FILES)
        loader = Path(mklbench_loader.__file__)
        draft = Path(scratch, "model")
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


def _needed_plugins(
    kernels: Iterable[Kernel], link: Loss | None
) -> dict[Category, dict[str, Registration]]:
    """The plugins without which a model of these kernels and this link cannot predict."""
    functions = [kernel.function for kernel in kernels if kernel.function]
    return {
        "kernels": _plugin_entries("kernels", functions),
        "losses": _plugin_entries("losses", [link] if link else []),
    }


def _plugin_entries(category: Category, things: Iterable[Named]) -> dict[str, Registration]:
    """The registry's entries for the classes of `things`, by name, less mklbench's own.

    An opened model finds each class again by its name. So a class that is not registered under its
    own name raises UnsupportedError.
    """
    entries = {}
    for cls in {type(thing) for thing in things}:
        name = getattr(cls, "name", "")
        if name not in registry().names(category) or registry().entry(category, name).cls != cls:
            raise UnsupportedError(
                f"a model with the {NOUNS[category]} {cls.__name__} could not be opened again; "
                f"give the class a `name` of its own, and return it from `mklbench_{category}`"
            )
        entries[name] = registry().entry(category, name)
    return {name: entries[name] for name in sorted(entries) if entries[name].origin != FRAMEWORK}
