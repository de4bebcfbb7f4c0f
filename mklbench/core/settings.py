"""Immutable, validated parameters, and their spelling as `name:key=value:key=value`."""

from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mklbench.core.errors import InputError

# A number with more characters than this is spelt as a fraction, if it is a simple one such as 4/3.
LONGEST_DECIMAL = 12
GREATEST_DENOMINATOR = 100


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """Make the error for a name that is not among the choices, with the nearest as a hint."""
    choices = sorted(choices)
    close = get_close_matches(name, choices, 1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return InputError(f"unknown {kind} {name!r}{hint}; choices: {', '.join(choices) or 'none'}")


class Settings(BaseModel):
    """An immutable object whose annotated class attributes are its parameters.

    A parameter that is unknown or invalid raises InputError.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        owner = getattr(type(self), "name", "")
        fields = type(self).model_fields
        unknown_keys = [key for key in values if key not in fields]
        if unknown_keys:
            raise unknown(f"{owner} parameter" if owner else "key", unknown_keys[0], fields)
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _input_error(owner, error) from None

    @property
    def given(self) -> dict[str, Any]:
        """The parameters that were set, as against left at their defaults."""
        return {key: value for key, value in self if key in self.model_fields_set}

    def but(self, **changes: Any) -> Self:
        """Make a copy with some parameters changed.

        Parameters
        ----------
        **changes
            The new values, which are validated and then count as `given`.

        Returns
        -------
        Self
        """
        return type(self)(**self.given | changes)


def _input_error(owner: str, error: ValidationError) -> InputError:
    """Put the first fault that pydantic has found in one line."""
    fault = error.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    parameter = fault["loc"][0] if fault["loc"] else ""
    where = f"{owner} {parameter}".strip()
    return InputError(f"{where}: {fault['msg']}, got {fault['input']!r:.60}")


class Named(Settings):
    """Anything that a plugin registers. The docstring's first line describes it in listings."""

    name: ClassVar[str]

    @property
    def spec(self) -> str:
        """The text, such as `name:key=value`, from which the registry makes this object again."""
        parameters = [f"{key}={spell(value)}" for key, value in self.given.items()]
        return ":".join([self.name, *parameters])


class Dimensioned(Named):
    """A loss or a penalty, some of whose parameters may be in the units of the target."""

    in_target_units: ClassVar[tuple[str, ...]] = ()

    def in_units_of(self, scale: float) -> Self:
        """Convert to the target divided by `scale`, so that parameters that were set mean the same.

        Parameters
        ----------
        scale : float
            What the target is divided by.

        Returns
        -------
        Self
        """
        given = self.given
        converted = {key: given[key] / scale for key in self.in_target_units if given.get(key)}
        if scale == 1 or not converted:
            return self
        return self.but(**converted)


def spell(value: Any) -> str:
    """Write a value as the text that `parse_value` turns back into exactly that value."""
    if isinstance(value, tuple | list):
        joined = "+".join(map(spell, value))
        return f"{joined}+" if len(value) == 1 else joined  # the + marks it as a tuple
    if isinstance(value, float):
        fraction = Fraction(value).limit_denominator(GREATEST_DENOMINATOR)
        if len(repr(value)) > LONGEST_DECIMAL and float(fraction) == value:
            return str(fraction)
        return repr(value).removesuffix(".0").replace("e+", "e")  # + is for tuples
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)


def parse_value(text: str) -> Any:
    """Read a number, a fraction, none, true, false, a tuple joined by +, or else plain text."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError, ZeroDivisionError):
        return float(Fraction(text))
    if "+" in text:
        return tuple(parse_value(item) for item in text.split("+") if item)
    return {"none": None, "true": True, "false": False}.get(text, text)


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Split `name:key=value:key=value` into the name and the parameters."""
    name, *pairs = (piece.strip() for piece in spec.split(":"))
    if not all("=" in pair for pair in pairs):
        raise InputError(f"write parameters as NAME:KEY=VALUE, not {spec!r}")
    parameters = {}
    for pair in pairs:
        key, value = pair.split("=", 1)
        if key in parameters:
            raise InputError(f"{spec!r} sets a parameter twice")
        parameters[key] = parse_value(value)
    return name, parameters


def summary_line(cls: type) -> str:
    """The first line of a class's own docstring."""
    return (cls.__doc__ or "").strip().partition("\n")[0]
