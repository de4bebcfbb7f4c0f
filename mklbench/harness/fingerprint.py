"""Hashes of data, settings and code, which decide whether a stored result still holds."""

import hashlib
import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from mklbench.data.dataset import Dataset
from mklbench.extension.registry import FILE_PREFIX
from mklbench.harness.unit import Kit


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def data_hash(data: Dataset) -> str:
    hashed = hashlib.sha256(repr((data.schema, data.classes)).encode())
    samples = data.samples
    for array in (
        samples.table,
        samples.grams,
        data.target,
        data.clusters,
        data.is_test,
        data.weights,
    ):
        if array is not None:
            hashed.update(np.ascontiguousarray(array, dtype=float).data)
        hashed.update(str(np.shape(array)).encode())  # type: ignore[arg-type]
    return hashed.hexdigest()[:24]


def code_hash(thing: object) -> str:
    """Covers the whole package of each class behind `thing`, since helpers may live anywhere."""
    own = [cls for cls in type(thing).__mro__ if cls.__module__.split(".")[0] not in _FOREIGN]
    return digest([_class_hash(cls) for cls in own])


_FOREIGN = ("builtins", "abc", "pydantic")


def _is_installed(cls: type) -> bool:
    by_value = (
        cls.__module__.startswith(("__main__", FILE_PREFIX)) or "<locals>" in cls.__qualname__
    )
    return cls.__module__ in sys.modules and not by_value


def _class_hash(cls: type) -> str:
    if cls.__module__.startswith(FILE_PREFIX):
        return cls.__module__  # named after its source
    if _is_installed(cls):
        return _package_hash(cls.__module__.split(".")[0])
    return hashlib.sha256(cloudpickle.dumps(cls)).hexdigest()


@cache
def _package_hash(package: str) -> str:
    module = sys.modules[package]
    files = [
        file for folder in getattr(module, "__path__", []) for file in Path(folder).rglob("*.py")
    ]
    hashed = hashlib.sha256()
    for file in sorted(files) or [Path(str(module.__file__))]:
        hashed.update(file.read_bytes())
    return hashed.hexdigest()


def kit_code(kit: Kit) -> dict[str, str]:
    """The installed code that a worker will use for this kit. The rest travels with it."""
    things = [*(m.penalty for m in kit.methods.values()), *(c.source for c in kit.cases.values())]
    packages = {
        type(thing).__module__.split(".")[0] for thing in things if _is_installed(type(thing))
    }
    return {package: _package_hash(package) for package in {"mklbench", *packages}}
