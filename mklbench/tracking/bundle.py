"""Copies mklbench and its plugins into a saved model, since a package index may lack them."""

import ast
import inspect
import shutil
import sys
from collections.abc import Iterable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from mklbench.extension.registry import FILE_PREFIX, Registration

FRAMEWORK = "mklbench"


def bundle(plugins: Iterable[Registration], packages: Path, files: Path) -> list[str]:
    """Copy mklbench and the plugins: distributions into `packages`, and lone files into `files`.

    Returns the requirements that pip must still install, pinned to the versions that are here.
    """
    packages.mkdir()
    distributions = {FRAMEWORK}
    required = []
    for entry in plugins:
        if entry.cls.__module__.startswith(FILE_PREFIX):
            files.mkdir(exist_ok=True)
            source = Path(shutil.copyfile(inspect.getfile(entry.cls), files / entry.origin))
            required += _copy_imports(source, packages)
        else:
            distributions.add(canonicalize_name(entry.origin))
    for name in distributions:
        required += _copy_distribution(metadata.distribution(name), packages)
    from_index = [each for each in required if canonicalize_name(each.name) not in distributions]
    return sorted({_pinned(requirement) for requirement in from_index})


def _copy_distribution(distribution: metadata.Distribution, packages: Path) -> list[Requirement]:
    """Copy an installed distribution, and return what it requires without any extra."""
    # An editable installation lists no source files, so its entry points are asked too.
    modules = {point.module.partition(".")[0] for point in distribution.entry_points}
    sources = [file for file in distribution.files or () if file.suffix == ".py"]
    modules |= {Path(file.parts[0]).stem for file in sources}
    for module in modules:
        if module.isidentifier() and not module.startswith("__editable__"):
            _copy_module(module, packages)
    _write_metadata(distribution, packages)
    listed = map(Requirement, distribution.requires or ())
    return [each for each in listed if not each.marker or each.marker.evaluate({"extra": ""})]


def _write_metadata(distribution: metadata.Distribution, packages: Path) -> None:
    """Write as much of a `.dist-info` folder as the registry needs to find the plugins."""
    name = canonicalize_name(distribution.name).replace("-", "_")
    folder = packages / f"{name}-{distribution.version}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {distribution.name}\nVersion: {distribution.version}\n"
    )
    points = distribution.read_text("entry_points.txt") or ""
    (folder / "entry_points.txt").write_text(points, encoding="utf-8")


def _copy_imports(source: Path, packages: Path) -> list[Requirement]:
    """Copy the modules that a file imports and that belong to no distribution, recursively.

    Returns the distributions that own its other imports, apart from mklbench.
    """
    modules = _imported_modules(source) - sys.stdlib_module_names - {FRAMEWORK}
    if not modules:
        return []
    owners = metadata.packages_distributions()
    required = []
    for module in modules:
        if module in owners:
            required += [Requirement(name) for name in owners[module]]
        else:
            for copied in _copy_module(module, packages):
                required += _copy_imports(copied, packages)
    return required


def _imported_modules(source: Path) -> set[str]:
    """The top-level modules that a file names in its absolute imports."""
    names = set()
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}


def _copy_module(name: str, packages: Path) -> list[Path]:
    """Copy a module or a package, and return its Python files that were not there before."""
    before = set(packages.rglob("*.py"))
    spec = find_spec(name)
    if spec and spec.submodule_search_locations:
        for folder in spec.submodule_search_locations:
            unwanted = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(folder, packages / name, ignore=unwanted, dirs_exist_ok=True)
    elif spec and spec.origin:
        shutil.copyfile(spec.origin, packages / Path(spec.origin).name)
    return sorted(set(packages.rglob("*.py")) - before)


def _pinned(requirement: Requirement) -> str:
    """The requirement's line, at the version that is installed."""
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    installed = Version(metadata.version(requirement.name)).public
    return f"{canonicalize_name(requirement.name)}{extras}=={installed}"
