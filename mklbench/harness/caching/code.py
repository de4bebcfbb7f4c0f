"""Hashes of importable code: a module with all that it imports, less comments and docstrings."""

import dis
import hashlib
import importlib.util
import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from importlib.metadata import PackageNotFoundError, entry_points, version
from itertools import pairwise
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple, TypeVar, cast

T = TypeVar("T")

# Known by their versions. Import name -> distribution.
LIBRARIES = {
    **{name: name for name in ("numpy", "scipy", "cvxpy", "clarabel", "numba", "pandas")},
    "sklearn": "scikit-learn",
}
# Imported by the code that fits, but with no say in a number.
_PLUMBING = {"pydantic", "pydantic_core", "cloudpickle", "pluggy", "psutil", "threadpoolctl"}
_PLUMBING |= {"lazy_loader", "tomli_w", "typing_extensions", "annotated_types"}
_FIRST_LINE = "__firstlineno__"


class _Source(NamedTuple):
    """The hash of one module's own code, and the names that it imports."""

    digest: str
    imports: frozenset[str]


# What has been looked up within `read_once`, by the function and the name.
_known: ContextVar[dict[tuple[object, str], Any]] = ContextVar("known")


@contextmanager
def read_once() -> Iterator[None]:
    """A context in which no file is taken to change, so that many hashes look each up once."""
    token = _known.set({})
    try:
        yield
    finally:
        _known.reset(token)


def _remembered(look_up: Callable[[str], T]) -> Callable[[str], T]:
    """Cache a function of a name, but only within `read_once`."""

    @wraps(look_up)
    def remembering(name: str) -> T:
        known = _known.get({})
        if (look_up, name) not in known:
            known[look_up, name] = look_up(name)
        return cast(T, known[look_up, name])

    return remembering


def versions(distributions: Iterable[str]) -> dict[str, str]:
    """The version of Python, and of each of `distributions` that is installed, by name."""
    installed = {"python": platform.python_version()}
    for name in distributions:
        with suppress(PackageNotFoundError, ValueError):
            installed[name] = _version(name)
    return dict(sorted(installed.items()))


@_remembered
def _version(distribution: str) -> str:
    return version(distribution)


def source_digest(modules: Iterable[str]) -> str:
    """Hash these modules together with all that they import, however indirectly."""
    digests: dict[str, str] = {}
    reached = set(modules)
    waiting = list(reached)
    while waiting:
        name = waiting.pop()
        source = _source(name)
        if source.digest:
            digests[name] = source.digest
        waiting += source.imports - reached
        reached |= source.imports
    return _sha(sorted(digests.items()))


def bytecode(code: CodeType, docstring: str | None = None) -> list[object]:
    """List what a code object does, in a form to hash, without line numbers or `docstring`."""

    def constant(value: object) -> object:
        """A constant in a form whose repr is the same in every run. The docstring becomes None."""
        if isinstance(value, CodeType):
            return bytecode(value)
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        return None if isinstance(value, str) and value == docstring else value

    # A docstring that is compiled away leaves an idle step, NOP, which both branches drop.
    if _FIRST_LINE in code.co_names:
        # Since Python 3.13 a class's body loads its line number, and then stores it.
        pairs_of_steps = pairwise(dis.get_instructions(code))
        kept = (step for step, following in pairs_of_steps if following.argval != _FIRST_LINE)
        return [(step.opname, constant(step.argval)) for step in kept if step.opname != "NOP"]
    steps = bytearray()
    for operation, argument in zip(code.co_code[::2], code.co_code[1::2]):
        if operation != dis.opmap["NOP"]:
            steps.extend((operation, argument))
    return [bytes(steps), code.co_names, code.co_varnames, *map(constant, code.co_consts)]


def nested(code: CodeType) -> Iterator[CodeType]:
    """A code object, and those of all the functions and classes that it defines."""
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from nested(value)


def imports(code: CodeType, package: str | None) -> Iterator[str]:
    """Yield the full names in the code's import statements, at any depth.

    `from a import b` yields both `a` and `a.b`, since b may be a module. Relative imports start
    from `package`, and are passed over if that is None.
    """
    for part in nested(code):
        if dis.opmap["IMPORT_NAME"] not in part.co_code[::2]:
            continue
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        # The two steps before an import load its number of leading dots and the names it takes.
        for dots, members, step in zip(steps, steps[1:], steps[2:]):
            if step.opname != "IMPORT_NAME":
                continue
            if dots.argval and not package:
                continue  # a relative import, with nothing to be relative to
            module = importlib.util.resolve_name("." * dots.argval + step.argval, package)
            yield module
            for member in members.argval or ():
                yield f"{module}.{member}"


def is_library(module: str) -> bool:
    """Whether a module's code is left out of every hash."""
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in LIBRARIES or top in _PLUMBING


@_remembered
def _source(name: str) -> _Source:
    """Find a module's code without importing it. What has none to hash gets an empty digest."""
    top, *inner = name.split(".")
    if is_library(top):
        return _Source("", frozenset())
    for root in _roots(top):
        is_installed = {"site-packages", "dist-packages"} & set(root.parts)
        if is_installed and not _is_ours(top) and root.is_dir():
            # Such a package is hashed whole, under its top name.
            return _Source("" if inner else _whole_package(root), frozenset([top]))
        for file in _files(root, *inner):
            if os.path.isfile(file):
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                return _compiled(file, package, file.read_bytes())
    return _Source("", frozenset())  # a member of a module, or an optional import


@cache
def _files(root: Path, *inner: str) -> tuple[Path, ...]:
    """The files in which the module `inner` under `root` may be."""
    path = root.joinpath(*inner)
    return path / "__init__.py", path.with_suffix(".py"), path


@_remembered
def _roots(top: str) -> list[Path]:
    """A package's folders, or a module's file. Nothing is imported to find them."""
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # it was made in memory
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec.origin else []


@cache
def _is_ours(package: str) -> bool:
    """Whether a package is mklbench or a plugin, whose imports are followed one by one."""
    plugins = {point.module.partition(".")[0] for point in entry_points(group="mklbench")}
    return package in plugins


@cache
def _whole_package(folder: Path) -> str:
    """Hash the bytes of every Python file in a package's folder."""
    return _sha([_sha(file.read_bytes()) for file in sorted(folder.rglob("*.py"))])


@cache
def _compiled(file: Path, package: str, content: bytes) -> _Source:
    """Hash a file's bytecode, and list its imports. A file that is not Python is hashed as it is.

    Bytecode has no comments, and with `optimize=2` it has no docstrings.
    """
    if file.suffix != ".py":
        return _Source(_sha(content), frozenset())
    code = compile(content, file, "exec", optimize=2)
    return _Source(_sha(bytecode(code)), frozenset(imports(code, package)))


def _sha(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).hexdigest()
