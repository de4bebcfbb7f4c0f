"""The kinds of target. Each is one file here, and is listed below."""

from typing import Literal

from mklbench.data.targets.base import TargetType
from mklbench.data.targets.classes import Classes
from mklbench.data.targets.numbers import Numbers
from mklbench.data.targets.several import Several
from mklbench.data.targets.survival import Survival

__all__ = ["TARGET_TYPES", "TargetType", "Task", "target_type_of"]

Task = Literal["classification", "regression", "survival"]
TARGET_TYPES: dict[str, type[TargetType]] = {
    kind.task: kind for kind in (Classes, Numbers, Survival)
}


def target_type_of(
    classes: tuple[str, ...], task: str = "", names: tuple[str, ...] = ()
) -> TargetType:
    """The type that `task` names, or else that of these `classes`, or of targets with `names`."""
    if names:
        return Several(names=names)
    if not task:
        task = Classes.task if classes else Numbers.task
    return TARGET_TYPES[task](classes)
