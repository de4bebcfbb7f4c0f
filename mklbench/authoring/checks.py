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
    """By their kind, the plugins that have this name and take its parameters."""
    name, parameters = parse_spec(spec)
    homes = [home for home in CHECKABLE if name in registry().names(home)]
    if not homes:
        choices = {other for home in CHECKABLE for other in registry().names(home)}
        raise unknown("penalty, method, loss or kernel", name, choices)
    fields = {home: registry().entry(home, name).cls.model_fields for home in homes}
    suited = [home for home in homes if parameters.keys() <= fields[home].keys()]
    return {SINGULAR[home]: registry().create(home, spec) for home in suited or homes}


def run_checks(plugin: Named) -> Iterator[Checked]:
    """Each check, with its worst outcome at any setting that tuning would try."""
    settings = _checks_of(plugin)
    for check in settings[0].names:
        outcomes = [checks.run(check) for checks in settings]
        yield min(outcomes, key=lambda outcome: WORST_FIRST.index(outcome.status))


def _checks_of(plugin: Named) -> list[Checks]:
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
    """For pytest. Raises AssertionError on a fault in a penalty, a method, a loss or a kernel.

    It takes an object, its class or its name.
    """
    if isinstance(plugin, str):
        _require_sound(called(plugin).values())
    else:
        made: Any = plugin() if inspect.isclass(plugin) else plugin
        _require_sound([made])


def check_penalty(penalty: Any) -> None:
    """For pytest. Takes a penalty, its class or its name, and raises AssertionError on a fault."""
    _require_sound([registry().create("penalties", penalty)])


def _require_sound(plugins: Iterable[Named]) -> None:
    outcomes = [outcome for plugin in plugins for outcome in run_checks(plugin)]
    faults = [str(outcome) for outcome in outcomes if outcome.status == "FAILED"]
    if faults:
        raise AssertionError("\n".join(faults))
