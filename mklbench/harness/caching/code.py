"""Hashes of importable code: a module with all that it imports, less comments and docstrings."""

import dis
import hashlib
import importlib.util
import os
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, entry_points, version
from itertools import pairwise
from pathlib import Path
from types import CodeType
from typing import NamedTuple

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
    digest: str
    imports: frozenset[str]


def versions(distributions: Iterable[str]) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in distributions:
        with suppress(PackageNotFoundError, ValueError):
            found[name] = version(name)
    return dict(sorted(found.items()))


def source_digest(modules: Iterable[str]) -> str:
    found: dict[str, str] = {}
    waiting = set(modules)
    while waiting:
        source = _source(name := waiting.pop())
        found[name] = source.digest
        waiting |= source.imports - found.keys()
    return _sha(sorted(pair for pair in found.items() if pair[1]))


def bytecode(code: CodeType, docstring: str | None = None) -> list[object]:
    """What a code object does, wherever in its file it stands."""

    def constant(value: object) -> object:
        if isinstance(value, CodeType):
            return bytecode(value)
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        return None if isinstance(value, str) and value == docstring else value

    if _FIRST_LINE in code.co_names:
        # Since Python 3.13 a class's body loads its line number, and then stores it.
        pairs_of_steps = pairwise(dis.get_instructions(code))
        kept = (step for step, following in pairs_of_steps if following.argval != _FIRST_LINE)
        return [(step.opname, constant(step.argval)) for step in kept if step.opname != "NOP"]
    # A docstring that is compiled away leaves an idle step.
    pairs = zip(code.co_code[::2], code.co_code[1::2])
    steps = bytes(byte for pair in pairs if pair[0] != dis.opmap["NOP"] for byte in pair)
    return [steps, code.co_names, code.co_varnames, *map(constant, code.co_consts)]


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from nested(value)


def imports(code: CodeType, package: str | None) -> Iterator[str]:
    """The names that might be modules, in every import statement."""
    for part in nested(code):
        if dis.opmap["IMPORT_NAME"] not in part.co_code[::2]:
            continue
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:]):
            if step.opname == "IMPORT_NAME" and (package or not level.argval):
                yield (
                    name := importlib.util.resolve_name("." * level.argval + step.argval, package)
                )
                yield from (f"{name}.{member}" for member in members.argval or ())


def is_library(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in LIBRARIES or top in _PLUMBING


def _source(name: str) -> _Source:
    top, *inner = name.split(".")
    for root in () if is_library(top) else _roots(top):
        installed = {"site-packages", "dist-packages"} & set(root.parts)
        if installed and not _is_ours(top) and root.is_dir():
            return _Source("" if inner else _whole_package(root), frozenset([top]))
        for file in filter(os.path.isfile, _files(root, *inner)):
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            return _compiled(file, package, file.read_bytes())
    return _Source("", frozenset())  # a member of a module, or an optional import


@cache
def _files(root: Path, *inner: str) -> tuple[Path, ...]:
    """Where a module may be."""
    path = root.joinpath(*inner)
    return path / "__init__.py", path.with_suffix(".py"), path


def _roots(top: str) -> list[Path]:
    """A package's folders, or a module's file. Nothing is imported to find them."""
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # it was made in memory
        return []
    if spec and spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec and spec.origin else []


@cache
def _is_ours(package: str) -> bool:
    """mklbench or a plugin, whose imports are followed. Another package is taken whole."""
    plugins = {point.module.partition(".")[0] for point in entry_points(group="mklbench")}
    return package in plugins


@cache
def _whole_package(folder: Path) -> str:
    return _sha([_sha(file.read_bytes()) for file in sorted(folder.rglob("*.py"))])


@cache
def _compiled(file: Path, package: str, content: bytes) -> _Source:
    if file.suffix != ".py":
        return _Source(_sha(content), frozenset())
    code = compile(content, file, "exec", optimize=2)
    return _Source(_sha(bytecode(code)), frozenset(imports(code, package)))


def _sha(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).hexdigest()
