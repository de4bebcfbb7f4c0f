"""The code that a saved model takes along, since no index need have mklbench or its plugins."""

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

from mklbench.core.errors import InputError
from mklbench.extension.registry import FILE_PREFIX, Registration, registry
from mklbench.kernels.kernel import Kernel

FRAMEWORK = "mklbench"


def kernel_plugins(kernels: Iterable[Kernel]) -> dict[str, Registration]:
    """By name, the kernel functions that are not the framework's. Predicting needs no others."""
    entries = {}
    for cls in {type(kernel.function) for kernel in kernels if kernel.function}:
        name = getattr(cls, "name", "")
        if name not in registry().names("kernels") or registry().entry("kernels", name).cls != cls:
            raise InputError(
                f"a model with the kernel function {cls.__name__} could not be opened again; "
                "give the class a `name` of its own, and return it from `mklbench_kernels`"
            )
        entries[name] = registry().entry("kernels", name)
    return {name: entries[name] for name in sorted(entries) if entries[name].origin != FRAMEWORK}


def bundle(plugins: Iterable[Registration], packages: Path, files: Path) -> list[str]:
    """Copies distributions into `packages` and plugin files into `files`.

    Returns what they require of an index, pinned to the installed versions.
    """
    packages.mkdir()
    copied, required = {FRAMEWORK}, []
    for entry in plugins:
        if entry.cls.__module__.startswith(FILE_PREFIX):
            files.mkdir(exist_ok=True)
            source = Path(shutil.copyfile(inspect.getfile(entry.cls), files / entry.origin))
            required += _copy_imports(source, packages)
        else:
            copied.add(canonicalize_name(entry.origin))
    for name in copied:
        required += _copy_distribution(metadata.distribution(name), packages)
    return sorted({_pinned(r) for r in required if canonicalize_name(r.name) not in copied})


def _copy_distribution(distribution: metadata.Distribution, packages: Path) -> list[Requirement]:
    # An editable installation lists no source files, so its entry points are asked too.
    modules = {point.module.partition(".")[0] for point in distribution.entry_points}
    modules |= {Path(f.parts[0]).stem for f in distribution.files or () if f.suffix == ".py"}
    for module in modules:
        if module.isidentifier() and not module.startswith("__editable__"):
            _copy_module(module, packages)
    name = canonicalize_name(distribution.name).replace("-", "_")
    record = packages / f"{name}-{distribution.version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {distribution.name}\nVersion: {distribution.version}\n"
    )
    points = distribution.read_text("entry_points.txt") or ""
    (record / "entry_points.txt").write_text(points, encoding="utf-8")
    listed = map(Requirement, distribution.requires or ())
    return [r for r in listed if not r.marker or r.marker.evaluate({"extra": ""})]


def _copy_imports(source: Path, packages: Path) -> list[Requirement]:
    """Copies the loose modules that a file imports, and returns the distributions that it does."""
    names = set()
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    modules = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {FRAMEWORK}
    required, owners = [], metadata.packages_distributions() if modules else {}
    for module in modules:
        if module in owners:
            required += [Requirement(name) for name in owners[module]]
        else:
            for helper in _copy_module(module, packages):
                required += _copy_imports(helper, packages)
    return required


def _copy_module(name: str, packages: Path) -> list[Path]:
    """Returns the Python files that were not there before."""
    before, spec = set(packages.rglob("*.py")), find_spec(name)
    if spec and spec.submodule_search_locations:
        for folder in spec.submodule_search_locations:
            unwanted = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(folder, packages / name, ignore=unwanted, dirs_exist_ok=True)
    elif spec and spec.origin:
        shutil.copyfile(spec.origin, packages / Path(spec.origin).name)
    return sorted(set(packages.rglob("*.py")) - before)


def _pinned(requirement: Requirement) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    installed = Version(metadata.version(requirement.name)).public
    return f"{canonicalize_name(requirement.name)}{extras}=={installed}"
