"""Hashes of data and objects, which decide whether a stored result still holds."""

import hashlib
import json
import sys
from collections import namedtuple
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from mklbench.data.dataset import Dataset
from mklbench.extension.registry import FILE_PREFIX
from mklbench.harness.caching import code

# Class attributes that only describe, or that Python and pydantic keep for themselves.
_INERT = {"source", "colour", "display_name", "heading", "by_default", "model_config", "_abc_impl"}
# Since Python 3.14 these make a class's annotations. Their closures lead to memory addresses.
_ANNOTATORS = {"__annotate__", "__annotate_func__"}
_PLAIN = str | bytes | int | float | complex | None | np.generic
# The parts of a schema that a fit can depend on.
_Column = namedtuple("Column", "name levels view")  # type: ignore[name-match]
_Schema = namedtuple("Schema", "columns groups covariates grams gram_ids")  # type: ignore[name-match]
DIGEST_LENGTH = 24  # hexadecimal digits


def digest(*parts: Any) -> str:
    """Hash values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def data_hash(data: Dataset) -> str:
    """Hash everything in a dataset that a fit can depend on."""
    schema, samples = data.schema, data.samples
    columns = tuple(_Column(column.name, column.levels, column.view) for column in schema.columns)
    schema_parts = _Schema(columns, schema.groups, schema.covariates, schema.grams, schema.gram_ids)
    hashed = hashlib.sha256(repr((schema_parts, data.classes)).encode())
    outcome = data.declared_task, data.target_names, schema.exposure
    if outcome != ("", (), None):  # other data keeps the hash that it has always had
        hashed.update(repr(outcome).encode())
    arrays: list[Any] = [samples.table]
    if sparse.issparse(samples.table):
        packed = sparse.csr_array(samples.table).sorted_indices()
        arrays = [packed.indptr, packed.indices, packed.data]
    arrays += [samples.grams, data.target, data.clusters, data.is_test, data.weights]
    if data.members is not None:
        arrays.append(data.members)
    for view, lacking in sorted(samples.absent.items()):
        hashed.update(view.encode())
        arrays.append(lacking)
    for array in arrays:
        if array is not None:
            hashed.update(np.ascontiguousarray(array, dtype=float).data)
        hashed.update(str(np.shape(array)).encode())
    return hashed.hexdigest()[:DIGEST_LENGTH]


class Fingerprint:
    """A hash of objects, with all the code and data that they lead to.

    What a worker imports is known by its module's source. What travels to it by value, from a
    plugin file or a notebook, is known by its bytecode and the globals that it names.
    """

    def __init__(self, *things: object) -> None:
        self.modules: set[str] = set()
        self._seen: dict[int, tuple[object, str]] = {}
        self._structure = self._hash(things)

    def __str__(self) -> str:
        return digest(self._structure, code.source_digest(self.modules))

    def _hash(self, thing: Any) -> str:
        """Hash an object by its parts. One that holds itself is hashed only once."""
        if isinstance(thing, _PLAIN):
            return repr(thing)
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, "itself"  # held, so that no other object takes its id
            parts = [self._hash(part) for part in self._parts(thing)]
            ordered = sorted(parts) if isinstance(thing, set | frozenset) else parts
            self._seen[id(thing)] = thing, digest(type(thing).__name__, ordered)
        return self._seen[id(thing)][1]

    def _parts(self, thing: Any) -> Iterator[object]:
        """The objects that together decide how this one behaves."""
        if isinstance(thing, tuple | list | set | frozenset):
            yield from thing
        elif isinstance(thing, dict):
            yield from thing.items()
        elif isinstance(thing, np.ndarray):
            yield thing.shape, str(thing.dtype)
            if thing.dtype.hasobject:
                yield thing.tolist()
            else:
                yield hashlib.sha256(thing.tobytes()).digest()
        elif isinstance(thing, ModuleType):
            yield from self._module(thing)
        elif isinstance(thing, type | FunctionType):
            yield from self._definition(thing)
        elif isinstance(thing, BaseModel):
            yield type(thing), sorted(thing.model_fields_set), thing.__pydantic_private__
            yield from ((name, getattr(thing, name)) for name in type(thing).model_fields)
        elif isinstance(thing, property):
            yield thing.fget
        elif getattr(thing, "__wrapped__", None):  # cached, compiled or static
            yield thing.__wrapped__
        else:
            yield from _state(thing)

    def _module(self, module: ModuleType) -> Iterator[object]:
        """The parts of a module: its name and, if it is the user's, the numbers that it holds."""
        self.modules.add(module.__name__)
        yield module.__name__
        if not (code.is_library(module.__name__) or module.__name__.startswith("mklbench")):
            # It may have read these from a file.
            yield {
                name: value
                for name, value in vars(module).items()
                if not name.startswith("_") and isinstance(value, float | np.ndarray)
            }

    def _definition(self, thing: type | FunctionType) -> Iterator[object]:
        """The parts of a class or function: its module if a worker imports it, or else its body."""
        yield thing.__qualname__
        module = thing.__module__ or "builtins"
        # A name such as f.<locals>.g or <lambda> cannot be imported.
        is_local = "<" in thing.__qualname__ and not code.is_library(module)
        travels_by_value = is_local or module.startswith(("__main__", FILE_PREFIX))
        if module in sys.modules and not travels_by_value:
            self.modules.add(module)
            yield module
        elif isinstance(thing, type):
            yield thing.__bases__
            for name, value in sorted(vars(thing).items()):
                if _affects_results(name, value):
                    yield name, value
        else:
            yield from self._function(thing)

    def _function(self, thing: FunctionType) -> Iterator[object]:
        """The parts of a function: its bytecode, its defaults, and the variables that it uses."""
        self.modules.update(code.imports(thing.__code__, None))
        names = sorted({name for part in code.nested(thing.__code__) for name in part.co_names})
        yield repr(code.bytecode(thing.__code__, thing.__doc__))
        yield thing.__defaults__, thing.__kwdefaults__
        yield {name: thing.__globals__[name] for name in names if name in thing.__globals__}
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # it is not filled yet
                yield cell.cell_contents


def _affects_results(name: str, value: object) -> bool:
    """Whether this attribute of a class can change a result."""
    if isinstance(value, FunctionType):
        return name not in _ANNOTATORS
    return name not in _INERT and not name.startswith("__")


def _state(thing: object) -> Iterator[object]:
    """An object's type, and its parts as pickle sees them, if it can be pickled."""
    yield type(thing)
    try:
        reduced = thing.__reduce_ex__(4)
    except Exception:
        return
    if isinstance(reduced, str):  # the name of a global
        yield reduced
        return
    for part in reduced:
        yield list(part) if isinstance(part, Iterator) else part
