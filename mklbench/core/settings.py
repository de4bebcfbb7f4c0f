"""Immutable, validated parameters, and their spelling as `name:key=value:key=value`."""

from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mklbench.core.errors import InputError


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    choices = sorted(choices)
    close = get_close_matches(name, choices, 1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return InputError(f"unknown {kind} {name!r}{hint}; choices: {', '.join(choices) or 'none'}")


class Settings(BaseModel):
    """Annotated class attributes are the parameters. A bad one raises InputError."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        owner = getattr(type(self), "name", "")
        for key in values.keys() - type(self).model_fields.keys():
            raise unknown(f"{owner} parameter" if owner else "key", key, type(self).model_fields)
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
                raise cause from None
            where = f"{owner} {fault['loc'][0] if fault['loc'] else ''}".strip()
            raise InputError(f"{where}: {fault['msg']}, got {fault['input']!r:.60}") from None

    @property
    def given(self) -> dict[str, Any]:
        """The parameters that were set, as against left at their defaults."""
        return {key: value for key, value in self if key in self.model_fields_set}

    def but(self, **changes: Any) -> Self:
        return type(self)(**self.given | changes)


class Named(Settings):
    """Anything that a plugin registers. The docstring's first line describes it in listings."""

    name: ClassVar[str]

    @property
    def spec(self) -> str:
        return ":".join([self.name, *(f"{k}={spell(v)}" for k, v in self.given.items())])


class Dimensioned(Named):
    """A loss or a penalty, some of whose parameters may be in the units of the target."""

    in_target_units: ClassVar[tuple[str, ...]] = ()

    def in_units_of(self, unit: float) -> Self:
        """For the target divided by `unit`. A parameter that was set keeps its meaning."""
        given = {key: value for key in self.in_target_units if (value := self.given.get(key))}
        if unit == 1 or not given:
            return self
        return self.but(**{key: value / unit for key, value in given.items()})


def spell(value: Any) -> str:
    """The text that `parse_value` turns back into exactly `value`."""
    if isinstance(value, tuple | list):
        return "+".join(map(spell, value)) + "+" * (len(value) == 1)
    if isinstance(value, float):
        fraction = Fraction(value).limit_denominator(100)
        if len(repr(value)) > 12 and float(fraction) == value:
            return str(fraction)
        return repr(value).removesuffix(".0").replace("e+", "e")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def parse_value(text: str) -> Any:
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError, ZeroDivisionError):
        return float(Fraction(text))
    if "+" in text:
        return tuple(parse_value(part) for part in text.split("+") if part)
    return {"none": None, "true": True, "false": False}.get(text, text)


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    name, *pairs = (part.strip() for part in spec.split(":"))
    if not all("=" in pair for pair in pairs):
        raise InputError(f"write parameters as NAME:KEY=VALUE, not {spec!r}")
    parameters = {key: parse_value(value) for key, value in (p.split("=", 1) for p in pairs)}
    if len(parameters) < len(pairs):
        raise InputError(f"{spec!r} sets a parameter twice")
    return name, parameters


def summary_line(cls: type) -> str:
    return (cls.__doc__ or "").strip().partition("\n")[0]
