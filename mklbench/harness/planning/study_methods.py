"""The methods of a study, each with its label and its description."""

from collections.abc import Collection, Iterator
from itertools import product
from typing import Any, NamedTuple

from mklbench.core.errors import InputError
from mklbench.core.settings import Named, summary_line
from mklbench.extension.registry import Category, registry
from mklbench.fitting.methods.method import Method
from mklbench.fitting.methods.naming import COMPARABLE, as_method, make_learner, split_loss
from mklbench.fitting.methods.tuned_penalty import TunedPenalty
from mklbench.fitting.model_spec import make_solvers
from mklbench.harness.caching.fingerprint import Fingerprint
from mklbench.harness.execution.unit import StudyMethod
from mklbench.harness.planning.study import Study
from mklbench.objective.penalty import Penalty
from mklbench.records.manifest import MethodInfo, swept_suffix
from mklbench.records.record import Role


class _Request(NamedTuple):
    """One method that a study asks for."""

    spec: Any  # a name, a class or an object
    role: Role  # of the list that it is in
    by_name: bool  # and not through `all`, or as a usual baseline
    own_label: str = ""


def study_methods(
    study: Study, usual_baselines: bool, dials: Collection[str] = (), tasks: Collection[str] = ()
) -> dict[str, StudyMethod]:
    """The study's methods by label. One named twice runs once, and two of one name are numbered.

    A method that leaves any of `dials` unset runs at each of their values in the study's `vary`.
    `tasks` are those of its datasets, some of which have usual baselines of their own.
    """
    by_label: dict[str, StudyMethod] = {}
    for request in _requests(study, usual_baselines, tasks):
        for suffix, study_method in _expanded(request, study, dials):
            by_label[_label(study_method, suffix, by_label)] = study_method
    if not by_label:
        raise InputError("there is no penalty to run")
    swept = {key for study_method in by_label.values() for key in study_method.info.setting}
    for key in dials:
        if key not in swept:
            raise InputError(
                f"no design here has the parameter {key!r}, and no method leaves it unset"
            )
    return by_label


def role_of(cls: type) -> Role:
    """Whether a class of penalty or method is shown among the penalties or the baselines."""
    is_baseline = issubclass(cls, Penalty | Method) and cls.baseline
    return "baseline" if is_baseline else "penalty"


def _requests(study: Study, usual_baselines: bool, tasks: Collection[str]) -> Iterator[_Request]:
    """What the study's two lists ask for, with `all` and the usual baselines spelt out."""
    registered = [
        entries[0].cls
        for category in COMPARABLE
        for entries in registry().entries[category].values()
    ]
    lists: dict[Role, Any] = {"penalty": study.penalties, "baseline": study.baselines or ()}
    for role, specs in lists.items():
        for spec in specs:
            if spec == "all":
                for cls in registered:
                    if role_of(cls) == role:
                        yield _Request(cls.name, role, by_name=False)
            elif isinstance(spec, tuple):
                label, labelled = spec
                yield _Request(labelled, role, by_name=True, own_label=label)
            elif isinstance(spec, str) and spec in study.labelled:
                yield _Request(study.labelled[spec], role, by_name=True, own_label=spec)
            elif spec != "none":
                yield _Request(spec, role, by_name=True)
    if study.baselines is None and usual_baselines:
        for cls in registered:
            suits_a_task = issubclass(cls, Method) and not set(tasks).isdisjoint(cls.default_for)
            if role_of(cls) == "baseline" and (cls.by_default or suits_a_task):
                yield _Request(cls.name, "baseline", by_name=False)


def _expanded(
    request: _Request, study: Study, dials: Collection[str]
) -> Iterator[tuple[str, StudyMethod]]:
    """Yield a label's suffix and a method, for each setting of the dials and each solver."""
    spec, loss = split_loss(request.spec)
    learner = make_learner(spec)
    spelling = f"{_spelling(learner)}@{loss}" if loss else _spelling(learner)
    listed = request.own_label or spelling
    may_skip = listed in study.may_skip or "all" in study.may_skip
    required = request.by_name and not may_skip
    for setting in _settings(learner, study, dials):
        variant = learner.but(**setting) if setting else learner
        swept = "".join(swept_suffix(key, value) for key, value in setting.items())
        for solver, solver_suffix in _solvers(learner, study):
            method = as_method(variant, solver, loss)
            if loss and study.rule:
                raise InputError(
                    f"a rule of selection takes its loss from --loss, and not from @{loss}"
                )
            info = _describe(learner, method, request.role).but(setting=setting)
            if request.own_label:
                info = info.but(display_name="")
            yield swept + solver_suffix, StudyMethod(method, info, listed, spelling, required)


def _label(new: StudyMethod, suffix: str, taken: dict[str, StudyMethod]) -> str:
    """A label for `new`: its listed name and `suffix`, numbered if another method has that.

    A method that is already in `taken` gets the label that it has there.
    """
    label = new.listed + suffix
    number = 1
    while label in taken and taken[label].info.code != new.info.code:
        number += 1
        label = f"{new.listed} #{number}{suffix}"
    return label


def _spelling(learner: Any) -> str:
    """How a study lists the learner, which is usually its spec.

    An estimator goes by the name of its class. So does an unregistered subclass that only inherits
    its `name`, and that keeps its parameters.
    """
    cls = type(learner)
    if not isinstance(learner, Named):
        return cls.__name__
    is_registered = any(
        entry.cls is cls
        for category in COMPARABLE
        for entry in registry().entries[category].get(learner.name, ())
    )
    if is_registered or "name" in vars(cls):
        return learner.spec
    return cls.__name__ + learner.spec.removeprefix(learner.name)


def _settings(learner: Any, study: Study, dials: Collection[str]) -> list[dict[str, float]]:
    """Every combination of values for the dials that the learner leaves unset."""
    if not isinstance(learner, Named):
        return [{}]
    unset = type(learner).model_fields.keys() - learner.given
    keys = [key for key in dials if key in unset]
    return [dict(zip(keys, values)) for values in product(*(study.vary[key] for key in keys))]


def _solvers(learner: Any, study: Study) -> Iterator[tuple[Any, str]]:
    """Yield each solver that the learner runs with, and the suffix that it adds to the label.

    The suffix is empty unless the learner is a penalty and the study has several solvers.
    """
    if not isinstance(learner, Penalty) or len(study.solvers) == 1:
        yield study.solvers[0], ""
        return
    for solver in study.solvers:
        name = "auto" if solver == "auto" else make_solvers(solver)[0].spec
        yield solver, f" [{name}]"


def _describe(learner: Any, method: Method, role: Role) -> MethodInfo:
    """What the study's manifest keeps of a method. Only an estimator takes `role` from its list."""
    cls = type(learner)
    code = str(Fingerprint(method))
    if not isinstance(learner, Penalty | Method):
        formula = " ".join(repr(learner).split())
        package = cls.__module__.partition(".")[0]
        return MethodInfo(name=cls.__name__, role=role, formula=formula, origin=package, code=code)
    category: Category = "penalties" if isinstance(learner, Penalty) else "methods"
    return MethodInfo(
        name=learner.name,
        display_name=vars(cls).get("display_name", ""),  # which is not inherited
        role=role_of(cls),
        formula=summary_line(cls),
        source=learner.source,
        origin=registry().origin(category, learner),
        colour=learner.colour,
        auto=isinstance(method, TunedPenalty) and len(method.solvers) > 1,
        featureless=isinstance(learner, Method) and learner.featureless,
        code=code,
    )
