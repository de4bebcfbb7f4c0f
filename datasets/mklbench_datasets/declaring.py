"""Makes the classes of many like datasets from a table of them."""

from collections.abc import Mapping
from typing import TypeVar

from mklbench import RealData

T = TypeVar("T", bound=RealData)


def declared(
    base: type[T], sources: Mapping[str, tuple[str, object]], **shared: object
) -> list[type[T]]:
    """A subclass of `base` for each name in `sources`, which gives its description and `file`."""

    def subclass(name: str, about: str, file: object) -> type[T]:
        body = {"__module__": base.__module__, "__doc__": about, "name": name, "file": file}
        return type(name, (base,), body | shared)

    return [subclass(name, *source) for name, source in sources.items()]
