"""From the names and objects in a study to its methods."""

import inspect
from collections.abc import Collection, Iterator
from itertools import count, product
from typing import Any

from mklbench.core.errors import InputError
from mklbench.core.settings import Named, parse_spec, summary_line, unknown
from mklbench.extension.registry import Category, registry
from mklbench.fitting.methods import scikit_learn
from mklbench.fitting.methods.method import Method
from mklbench.fitting.methods.tuned_penalty import TunedPenalty
from mklbench.fitting.methods.under_loss import UnderLoss
from mklbench.fitting.model_spec import make_solvers
from mklbench.harness.caching.fingerprint import Fingerprint
from mklbench.harness.execution.unit import StudyMethod
from mklbench.harness.planning.study import Study
from mklbench.objective.penalty import Penalty
from mklbench.records.manifest import MethodInfo, swept_suffix
from mklbench.records.record import Role

COMPARABLE: tuple[Category, ...] = ("penalties", "methods")  # which share their names


def study_methods(
    study: Study, usual_baselines: bool, dials: Collection[str] = ()
) -> dict[str, StudyMethod]:
    """By label. A method that is named twice runs once, and two of one name are numbered.

    One that leaves any of `dials` unset runs at each of their values in the study's `vary`.
    """
    found: dict[str, StudyMethod] = {}
    for spec, role, named in _wanted(study, usual_baselines):
        own_label, spec = spec if isinstance(spec, tuple) else ("", spec)
        if isinstance(spec, str) and not own_label and spec in study.labelled:
            own_label, spec = spec, study.labelled[spec]
        spec, at, loss = spec.partition("@") if isinstance(spec, str) else (spec, "", "")
        thing = create(spec)
        spelling = _spelling(thing) + at + loss
        name = own_label or spelling
        for setting, suffix, method in _variants(thing, study, dials):
            method = _under(loss, method, study) if at else method
            info = _describe(thing, method, role).but(setting=setting)
            info = info.but(display_name="") if own_label else info
            labels = (f"{name} #{k}{suffix}" if k > 1 else name + suffix for k in count(1))
            label = next(x for x in labels if x not in found or found[x].info.code == info.code)
            required = named and not {name, "all"} & {*study.may_skip}
            found[label] = StudyMethod(method, info, name, spelling, required)
    if not found:
        raise InputError("there is no penalty to run")
    for key in set(dials).difference(
        *(study_method.info.setting for study_method in found.values())
    ):
        raise InputError(f"no design here has the parameter {key!r}, and no method leaves it unset")
    return found


def role_of(cls: type) -> Role:
    apart = issubclass(cls, Penalty | Method) and cls.baseline
    return "baseline" if apart else "penalty"


def _wanted(study: Study, usual_baselines: bool) -> Iterator[tuple[Any, Role, bool]]:
    """Each spec, the list that it is in, and whether it was asked for by name."""
    classes = [each[0].cls for home in COMPARABLE for each in registry().entries[home].values()]
    lists: dict[Role, Any] = {"penalty": study.penalties, "baseline": study.baselines or ()}
    for role, specs in lists.items():
        for spec in specs:
            if spec == "all":
                yield from ((cls.name, role, False) for cls in classes if role_of(cls) == role)
            elif spec != "none":
                yield spec, role, True
    if study.baselines is None and usual_baselines:
        usual = (cls for cls in classes if role_of(cls) == "baseline" and cls.by_default)
        yield from ((cls.name, "baseline", False) for cls in usual)


def create(spec: Any) -> Any:
    """A penalty, a method or a scikit-learn estimator."""
    if isinstance(spec, str):
        name, known = parse_spec(spec)[0], {home: registry().names(home) for home in COMPARABLE}
        homes = [home for home in COMPARABLE if name in known[home]]
        if not homes:
            raise unknown("penalty", name, [name for home in COMPARABLE for name in known[home]])
        if len(homes) > 1:
            raise InputError(f"{name!r} is registered as a penalty and as a method; rename one")
        return registry().create(homes[0], spec)
    thing = spec() if inspect.isclass(spec) else spec
    if not (isinstance(thing, Penalty | Method) or scikit_learn.is_estimator(thing)):
        raise InputError(f"{spec!r} is not a penalty, a method or a scikit-learn estimator")
    return thing


def _spelling(thing: Any) -> str:
    """An estimator goes by its class, and so does a subclass that has no name of its own."""
    cls = type(thing)
    if not isinstance(thing, Named):
        return cls.__name__
    registered = any(
        e.cls is cls for k in COMPARABLE for e in registry().entries[k].get(thing.name, ())
    )
    if registered or "name" in vars(cls):
        return thing.spec
    return cls.__name__ + thing.spec.removeprefix(thing.name)


def _variants(
    thing: Any, study: Study, dials: Collection[str]
) -> Iterator[tuple[dict[str, float], str, Method]]:
    free = type(thing).model_fields.keys() - thing.given if isinstance(thing, Named) else ()
    keys = [key for key in dials if key in free]
    for values in product(*(study.vary[key] for key in keys)):
        setting = dict(zip(keys, values))
        swept = "".join(map(swept_suffix, keys, values))
        for suffix, method in _methods(thing.but(**setting) if setting else thing, study):
            yield setting, swept + suffix, method


def _methods(thing: Any, study: Study) -> Iterator[tuple[str, Method]]:
    """A penalty is one method for each solver, whose name then ends its label."""
    if not isinstance(thing, Penalty):
        yield "", thing if isinstance(thing, Method) else scikit_learn.Given(model=thing)
        return
    for choice in study.solvers:
        solvers = make_solvers(choice)
        suffix = f" [{'auto' if choice == 'auto' else solvers[0].spec}]"
        yield suffix * (len(study.solvers) > 1), TunedPenalty(penalty=thing, solvers=solvers)


def _under(loss: str, method: Method, study: Study) -> Method:
    if not isinstance(method, TunedPenalty):
        raise InputError(f"{method.name} is not a penalty, so it cannot take @{loss}")
    if study.rule:
        raise InputError(f"a rule of selection takes its loss from --loss, and not from @{loss}")
    return UnderLoss(**dict(method), loss=registry().create("losses", loss))


def _describe(thing: Any, method: Method, role: Role) -> MethodInfo:
    cls, code = type(thing), str(Fingerprint(method))
    if not isinstance(thing, Penalty | Method):
        formula, origin = " ".join(repr(thing).split()), cls.__module__.partition(".")[0]
        return MethodInfo(name=cls.__name__, role=role, formula=formula, origin=origin, code=code)
    return MethodInfo(
        name=thing.name,
        display_name=vars(cls).get("display_name", ""),
        role=role_of(cls),
        formula=summary_line(cls),
        source=thing.source,
        origin=registry().origin("penalties" if isinstance(thing, Penalty) else "methods", thing),
        colour=thing.colour,
        auto=isinstance(method, TunedPenalty) and len(method.solvers) > 1,
        code=code,
    )
