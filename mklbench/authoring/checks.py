"""Finds the checks that suit a plugin, and runs them."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from mklbench.authoring.examples import SPECTRA
from mklbench.authoring.kernel_checks import DictionaryChecks, FunctionChecks
from mklbench.authoring.loss_checks import LossChecks
from mklbench.authoring.method_checks import MethodChecks
from mklbench.authoring.outcomes import Checked, Checks
from mklbench.authoring.penalty_checks import PenaltyChecks
from mklbench.core.errors import InputError
from mklbench.core.settings import Named, parse_spec, unknown
from mklbench.extension.registry import SINGULAR, Category, registry
from mklbench.fitting.methods.method import Method
from mklbench.kernels.dictionaries import Dictionary
from mklbench.kernels.functions import KernelFunction
from mklbench.kernels.kernel import Kernel
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import Penalty

CHECKABLE: tuple[Category, ...] = ("penalties", "methods", "losses", "kernels")
WORST_FIRST = ("FAILED", "ok", "skipped")


def called(spec: str) -> dict[str, Named]:
    """Make every plugin that a spec such as `gaussian:width=2` can stand for.

    A penalty and a kernel, say, may share a name. The keys are their kinds, such as "penalty".
    """
    name, parameters = parse_spec(spec)
    categories = [category for category in CHECKABLE if name in registry().names(category)]
    if not categories:
        choices = {other for category in CHECKABLE for other in registry().names(category)}
        raise unknown("penalty, method, loss or kernel", name, choices)
    suited = [
        category
        for category in categories
        if parameters.keys() <= registry().entry(category, name).cls.model_fields.keys()
    ]
    # If none takes the parameters, making one raises the error that says so.
    return {SINGULAR[each]: registry().create(each, spec) for each in suited or categories}


def run_checks(plugin: Named) -> Iterator[Checked]:
    """Run each check, and yield its worst outcome at any setting that tuning would try."""
    settings = _checks_of(plugin)
    for check in settings[0].names:
        outcomes = [checks.run(check) for checks in settings]
        yield min(outcomes, key=lambda outcome: WORST_FIRST.index(outcome.status))


def _checks_of(plugin: Named) -> list[Checks]:
    """The checks that suit the plugin, once for each of its settings."""
    match plugin:
        case Penalty():
            kernels = tuple(Kernel(str(m)) for m in range(len(SPECTRA)))
            return [PenaltyChecks(variant) for variant in plugin.variants(kernels)]
        case Method():
            return [MethodChecks(plugin)]
        case Loss():
            return [LossChecks(plugin)]
        case KernelFunction():
            return [FunctionChecks(plugin)]
        case Dictionary():
            return [DictionaryChecks(plugin)]
    raise InputError(f"{plugin!r} is not a penalty, a method, a loss or a kernel")


def check_plugin(plugin: Any) -> None:
    """Run the checks of `mklbench plugin check` on any plugin, for use in a test.

    Parameters
    ----------
    plugin : object, class or str
        A penalty, a method, a loss, a kernel function or a dictionary; or its class, or its name.

    Raises
    ------
    AssertionError
        If a check fails. The message names each fault, with a counter-example.
    """
    if isinstance(plugin, str):
        _require_sound(called(plugin).values())
    else:
        made: Any = plugin() if inspect.isclass(plugin) else plugin
        _require_sound([made])


def check_penalty(penalty: Any) -> None:
    """Run the checks of `mklbench plugin check` on a penalty, for use in a test.

    Parameters
    ----------
    penalty : Penalty, class or str
        The penalty, its class or its name. It is checked at each setting that tuning would try.

    Raises
    ------
    AssertionError
        If a check fails. The message names each fault, with a counter-example.
    """
    _require_sound([registry().create("penalties", penalty)])


def _require_sound(plugins: Iterable[Named]) -> None:
    """Raise AssertionError with every check that any of the plugins fails."""
    outcomes = [outcome for plugin in plugins for outcome in run_checks(plugin)]
    faults = [str(outcome) for outcome in outcomes if outcome.status == "FAILED"]
    if faults:
        raise AssertionError("\n".join(faults))
