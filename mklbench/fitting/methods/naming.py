"""From what a user gives as a method, such as a name or an estimator, to a `Method`."""

import inspect
from collections.abc import Mapping
from typing import Any

from sklearn.base import clone

from mklbench.core.errors import InputError
from mklbench.core.settings import Named, parse_spec, unknown
from mklbench.data.targets import Task
from mklbench.extension.registry import Category, registry
from mklbench.fitting.methods.method import Method
from mklbench.fitting.methods.scikit_learn import Given, is_estimator
from mklbench.fitting.methods.tuned_penalty import TunedPenalty
from mklbench.fitting.methods.under_loss import UnderLoss
from mklbench.fitting.model_spec import make_loss, make_solvers
from mklbench.objective.penalty import Penalty

COMPARABLE: tuple[Category, ...] = ("penalties", "methods")  # which share their names


def make_method(
    spec: Any, task: Task, solver: Any = "auto", parameters: Mapping[str, Any] | None = None
) -> Method:
    """The method that `spec` stands for, with these parameters set, for one kind of target."""
    spec, loss = split_loss(spec)
    learner = make_learner(spec)
    if parameters and isinstance(learner, Named):
        learner = learner.but(**parameters)
    elif parameters:
        learner = clone(learner).set_params(**parameters)
    method = as_method(learner, solver, loss)
    if loss:
        make_loss(loss, task)  # refuses a loss for another task, which a study would pass over
    return method


def split_loss(spec: Any) -> tuple[Any, str | None]:
    """Split `NAME@LOSS` into the name and the loss. Any other spec comes back with None."""
    if isinstance(spec, str) and "@" in spec:
        name, _, loss = spec.partition("@")
        return name, loss
    return spec, None


def make_learner(spec: Any) -> Any:
    """A penalty, a method or a scikit-learn estimator, from its name, its class or itself."""
    if isinstance(spec, str):
        name, _ = parse_spec(spec)
        return registry().create(_category_of(name), spec)
    learner = spec() if inspect.isclass(spec) else spec
    if not (isinstance(learner, Penalty | Method) or is_estimator(learner)):
        raise InputError(f"{spec!r} is not a penalty, a method or a scikit-learn estimator")
    return learner


def as_method(learner: Any, solver: Any = "auto", loss: str | None = None) -> Method:
    """Wrap a penalty or an estimator as a `Method`. A method is returned as it is.

    Only a penalty uses `solver`, and only a penalty may be given a `loss` of its own.
    """
    if isinstance(learner, Penalty):
        solvers = make_solvers(solver)
        if loss is None:
            return TunedPenalty(penalty=learner, solvers=solvers)
        return UnderLoss(penalty=learner, solvers=solvers, loss=registry().create("losses", loss))
    method = learner if isinstance(learner, Method) else Given(model=learner)
    if loss is not None:
        raise InputError(f"{method.name} is not a penalty, so it cannot take @{loss}")
    return method


def _category_of(name: str) -> Category:
    """Find whether a name is registered under "penalties" or "methods". It must be in just one."""
    categories = [category for category in COMPARABLE if name in registry().names(category)]
    if not categories:
        known = [other for category in COMPARABLE for other in registry().names(category)]
        raise unknown("penalty", name, known)
    if len(categories) > 1:
        raise InputError(f"{name!r} is registered as a penalty and as a method; rename one")
    return categories[0]
