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
SINGULAR = dict(
    zip(
        CATEGORIES,
        ("penalty", "method", "loss", "kernel", "dataset", "solver", "metric", "experiment"),
    )
)
FILE_PREFIX = "mklbench_file_"


class PluginWarning(UserWarning):
    """A plugin could not be loaded."""


class Registration(NamedTuple):
    cls: Any
    origin: str  # the distribution, or the file


class Registry:
    def __init__(self) -> None:
        self.entries: dict[Category, dict[str, list[Registration]]] = {
            k: defaultdict(list) for k in CATEGORIES
        }
        self.files: dict[Path, str] = {}
        self.load_group("mklbench")

    def load_group(self, group: str) -> None:
        """Experiments have a group of their own, since they import plotting and much else."""
        points = [(_origin(point), point) for point in entry_points(group=group)]
        for origin, point in sorted(points, key=lambda e: (e[0] != "mklbench", e[1].name)):
            self._load(point.load, origin, f"{point.name} of {origin}")

    def load_files(self, paths: Iterable[str | Path]) -> None:
        for path in paths:
            self._load_file(Path(path))

    def _load_file(self, path: Path) -> None:
        """Load a plugin that is not installed. Its classes travel to workers by value."""
        if not path.is_file():
            raise InputError(f"the plugin file {path} does not exist")
        source = path.read_bytes()
        module = ModuleType(FILE_PREFIX + hashlib.sha256(source).hexdigest()[:16])
        if self.files.get(path.resolve()) == module.__name__:
            return
        # In a notebook, an edited file replaces its earlier self.
        earlier, self.files[path.resolve()] = self.files.get(path.resolve()), module.__name__
        for by_name in self.entries.values():
            for name in list(by_name):
                by_name[name] = [e for e in by_name[name] if e.cls.__module__ != earlier]
                if not by_name[name]:
                    del by_name[name]

        def execute() -> ModuleType:
            module.__file__, sys.modules[module.__name__] = str(path), module
            cloudpickle.register_pickle_by_value(module)
            exec(compile(source, path, "exec"), vars(module))
            return module

        self._load(execute, path.name, path.name)

    def _load(self, load: Callable[[], Any], origin: str, label: str) -> None:
        try:
            found = _provided(load())
        except (Exception, SystemExit) as error:
            fault = f"plugin {label} was not loaded: {type(error).__name__}: {error}"
            warnings.warn(fault, PluginWarning, stacklevel=2)
            return
        for category, cls in found:
            entries = self.entries[category][cls.name]
            if all(entry.cls is not cls for entry in entries):
                entries.append(Registration(cls, origin))

    def names(self, category: Category) -> list[str]:
        return list(self.entries[category])

    def entry(self, category: Category, name: str) -> Registration:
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
        """An instance, from `name:key=value`, a class or an instance."""
        if isinstance(spec, str):
            name, parameters = parse_spec(spec)
            return self.entry(category, name).cls(**parameters)
        instance = spec() if inspect.isclass(spec) else spec
        if not isinstance(instance, Named):
            raise InputError(f"{spec!r} is not a {SINGULAR[category]}, nor the name of one")
        return instance

    def origin(self, category: Category, thing: Named) -> str:
        entries = self.entries[category].get(thing.name, [])
        return next((e.origin for e in entries if e.cls is type(thing)), type(thing).__module__)


def _origin(point: Any) -> str:
    return str(point.dist.name)


def _provided(module: Any) -> list[tuple[Category, Any]]:
    manager = pluggy.PluginManager("mklbench")
    manager.add_hookspecs(hooks)
    manager.register(module)
    names = [f"mklbench_{category}" for category in CATEGORIES]
    for caller in manager.get_hookcallers(module) or []:
        if caller.name not in names:
            raise unknown("hook", caller.name, names)
    found = [
        (category, cls)
        for category, name in zip(CATEGORIES, names)
        for classes in getattr(manager.hook, name)()
        for cls in classes
    ]
    if not found:
        raise InputError(
            f"it registers nothing; it needs a function such as {names[0]}, with @hookimpl"
        )
    for _, cls in found:
        if not (inspect.isclass(cls) and issubclass(cls, Named) and hasattr(cls, "name")):
            raise InputError(
                f"a hook must return mklbench subclasses that have a name, not {cls!r}"
            )
        if inspect.isabstract(cls):
            raise InputError(f"{cls.name} lacks {', '.join(sorted(cls.__abstractmethods__))}")
    return found


@cache
def registry() -> Registry:
    return Registry()
