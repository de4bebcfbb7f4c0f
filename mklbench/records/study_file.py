"""The resolved settings of a study, as its manifest keeps them and study.toml shows them."""

from typing import Literal

import tomli_w
from pydantic import ConfigDict, JsonValue

from mklbench.records.frozen import Frozen


class StudyFile(Frozen):
    """The fields of a `Study`, with every object replaced by its name.

    Declared here are those that lead the file, or that are read from a stored study. The others
    are carried along as they are.
    """

    model_config = ConfigDict(extra="allow")

    kind: str
    datasets: tuple[str, ...] = ()
    penalties: tuple[str, ...] = ()
    baselines: tuple[str, ...] | None = None
    solvers: tuple[JsonValue, ...] = ()
    repeats: int | Literal["auto"] | None = None
    max_repeats: int | None = None
    sizes: tuple[int, ...] | None = None
    may_skip: tuple[str, ...] = ()
    focus: tuple[str, ...] | None = None
    plugins: tuple[str, ...] = ()
    dataset_repeats: dict[str, int] = {}
    labelled: dict[str, str] = {}
    vary: dict[str, tuple[int | float, ...]] = {}

    def to_toml(self) -> str:
        """The text of study.toml, which leaves out unset keys and empty tables."""
        return tomli_w.dumps({key: value for key, value in self if value not in (None, {})})
