"""The base of everything that is stored."""

import math
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict

# JSON has no NaN or infinity. They are stored as null, and come back as NaN.
Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Frozen(BaseModel):
    """An immutable, validated value that is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def but(self, **changes: object) -> Self:
        """A copy, validated like the original: a wrong name or type raises."""
        return type(self)(**dict(self) | changes)
