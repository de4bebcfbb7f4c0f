"""The kinds of target. Each is one file here, and is listed below."""

from typing import Literal

from mklbench.data.targets.base import TargetType
from mklbench.data.targets.classes import Classes
from mklbench.data.targets.numbers import Numbers

__all__ = ["TARGET_TYPES", "TargetType", "Task", "target_type_of"]

Task = Literal["classification", "regression"]
TARGET_TYPES: dict[str, type[TargetType]] = {kind.task: kind for kind in (Classes, Numbers)}


def target_type_of(classes: tuple[str, ...], task: str = "") -> TargetType:
    """The type that `task` names. Without one, a target that has no classes is numbers."""
    if not task:
        task = Classes.task if classes else Numbers.task
    return TARGET_TYPES[task](classes)
