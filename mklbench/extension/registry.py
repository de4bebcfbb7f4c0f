"""Finds plugins, one at a time so that a broken one harms no other, and builds things by name."""

import hashlib
import inspect
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple, get_args

import cloudpickle
import pluggy

from mklbench.core.errors import InputError
from mklbench.core.settings import Named, parse_spec, unknown
from mklbench.extension import hooks

Category = Literal[
    "penalties", "methods", "losses", "kernels", "datasets", "solvers", "metrics", "experiments"
]
CATEGORIES: tuple[Category, ...] = get_args(Category)
SINGULAR: dict[Category, str] = {
    "penalties": "penalty",
    "methods": "method",
    "losses": "loss",
    "kernels": "kernel",
    "datasets": "dataset",
    "solvers": "solver",
    "metrics": "metric",
    "experiments": "experiment",
}
FILE_PREFIX = "mklbench_file_"  # of the module that is made of a plugin file


class PluginWarning(UserWarning):
    """A plugin could not be loaded."""


class Registration(NamedTuple):
    """A class that a plugin provides, and where it came from."""

    cls: Any
    origin: str  # the distribution, or the file


class Registry:
    """The classes that plugins provide, by category and name."""

    def __init__(self) -> None:
        # Two plugins may share a name, which is an error only once that name is asked for.
        self.entries: dict[Category, dict[str, list[Registration]]] = {
            category: defaultdict(list) for category in CATEGORIES
        }
        self.files: dict[Path, str] = {}  # the name of each loaded file's module
        self.load_group("mklbench")

    def load_group(self, group: str) -> None:
        """Load the installed plugins of one group of entry points, the built-in ones first.

        Experiments have a group of their own, since they import plotting and much else.
        """
        points = [(_origin(point), point) for point in entry_points(group=group)]
        points.sort(key=lambda pair: (pair[0] != "mklbench", pair[1].name))
        for origin, point in points:
            self._load(point.load, origin, f"{point.name} of {origin}")

    def load_files(self, paths: Iterable[str | Path]) -> None:
        """Load plugins that are not installed. Their classes travel to workers by value."""
        for path in paths:
            self._load_file(Path(path))

    def _load_file(self, path: Path) -> None:
        """Run a plugin file as a module that is named by its contents, unless it has been run."""
        if not path.is_file():
            raise InputError(f"the plugin file {path} does not exist")
        source = path.read_bytes()
        module = ModuleType(FILE_PREFIX + hashlib.sha256(source).hexdigest()[:16])
        earlier = self.files.get(path.resolve())
        if earlier == module.__name__:
            return
        self._forget(earlier)  # in a notebook, an edited file replaces its earlier self
        self.files[path.resolve()] = module.__name__

        def execute() -> ModuleType:
            module.__file__ = str(path)
            sys.modules[module.__name__] = module
            cloudpickle.register_pickle_by_value(module)
            exec(compile(source, path, "exec"), vars(module))
            return module

        self._load(execute, path.name, path.name)

    def _forget(self, module_name: str | None) -> None:
        """Drop the classes that this module defined."""
        for by_name in self.entries.values():
            for name in list(by_name):
                by_name[name] = [e for e in by_name[name] if e.cls.__module__ != module_name]
                if not by_name[name]:
                    del by_name[name]

    def _load(self, load: Callable[[], Any], origin: str, label: str) -> None:
        """Register the classes of the module that `load` returns, or warn that it is broken."""
        try:
            provided = _provided(load())
        except (Exception, SystemExit) as error:
            fault = f"plugin {label} was not loaded: {type(error).__name__}: {error}"
            warnings.warn(fault, PluginWarning, stacklevel=2)
            return
        for category, cls in provided:
            entries = self.entries[category][cls.name]
            if all(entry.cls is not cls for entry in entries):
                entries.append(Registration(cls, origin))

    def names(self, category: Category) -> list[str]:
        """The registered names, in the order of loading."""
        return list(self.entries[category])

    def entry(self, category: Category, name: str) -> Registration:
        """Look up a name. It is an error if no plugin has it, or if several do."""
        if name not in self.entries[category]:
            raise unknown(SINGULAR[category], name, self.names(category))
        first, *others = self.entries[category][name]
        if others:
            raise InputError(
                f"the {SINGULAR[category]} {name!r} is registered by both {first.origin} and "
                f"{others[0].origin}; rename or remove one"
            )
        return first

    def create(self, category: Category, spec: Any) -> Any:
        """Make an instance from `name:key=value`, a class or an instance."""
        if isinstance(spec, str):
            name, parameters = parse_spec(spec)
            return self.entry(category, name).cls(**parameters)
        instance = spec() if inspect.isclass(spec) else spec
        if not isinstance(instance, Named):
            raise InputError(f"{spec!r} is not a {SINGULAR[category]}, nor the name of one")
        return instance

    def origin(self, category: Category, thing: Named) -> str:
        """The distribution or file that registered the thing's class, or else its module."""
        entries = self.entries[category].get(thing.name, [])
        return next((e.origin for e in entries if e.cls is type(thing)), type(thing).__module__)


def _origin(point: Any) -> str:
    """The name of the distribution that declares an entry point."""
    return str(point.dist.name)


def _provided(module: Any) -> list[tuple[Category, Any]]:
    """Call the hooks of a plugin's module, and return each class with its category."""
    manager = pluggy.PluginManager("mklbench")
    manager.add_hookspecs(hooks)
    manager.register(module)
    hook_names = [f"mklbench_{category}" for category in CATEGORIES]
    for caller in manager.get_hookcallers(module) or []:
        if caller.name not in hook_names:
            raise unknown("hook", caller.name, hook_names)
    provided: list[tuple[Category, Any]] = []
    for category, name in zip(CATEGORIES, hook_names):
        call_hook = getattr(manager.hook, name)
        for classes in call_hook():  # a list from each function that implements the hook
            provided += [(category, cls) for cls in classes]
    if not provided:
        raise InputError(
            f"it registers nothing; it needs a function such as {hook_names[0]}, with @hookimpl"
        )
    for _, cls in provided:
        _require_usable(cls)
    return provided


def _require_usable(cls: Any) -> None:
    """Raise InputError unless a hook has given a named mklbench class that is not abstract."""
    if not (inspect.isclass(cls) and issubclass(cls, Named) and hasattr(cls, "name")):
        raise InputError(f"a hook must return mklbench subclasses that have a name, not {cls!r}")
    if inspect.isabstract(cls):
        raise InputError(f"{cls.name} lacks {', '.join(sorted(cls.__abstractmethods__))}")


@cache
def registry() -> Registry:
    """The one registry of this process."""
    return Registry()
