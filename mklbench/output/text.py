"""Keeps users' text as text in each kind of output."""

import re

import pandas as pd


def printable(text: object) -> str:
    """Without the control characters that steer a terminal or break a table."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))


def markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def plot_label(text: object, longest: int = 32) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    label = printable(text)
    if len(label) > longest:
        label = label[: longest // 2] + "…" + label[-((longest - 1) // 2) :]
    return label.replace("$", r"\$")


def magnitude(value: float) -> str:
    return f"{value:.0e}" if value else "0"


def spreadsheet(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula. Numbers and
    bare signs are none.
    """
    if not isinstance(cell, str) or re.fullmatch(r"[+-]?[\d.]+(e[+-]?\d+)?|[-+/ ]+", cell):
        return cell
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def to_csv(table: pd.DataFrame) -> str:
    words = table.select_dtypes(exclude=["number", "bool"])
    safe = table.copy()
    for column in words:
        safe[column] = words[column].map(spreadsheet)
    return str(safe.rename(columns=spreadsheet).to_csv(index=False, lineterminator="\n"))


def slug(text: str, longest: int = 40) -> str:
    """Safe in a file name, a metric key and a URL."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:longest] or "data"


def file_stem(label: str) -> str:
    """A slug that keeps the parameters after a name, of which the swept ones come last."""
    name, _, parameters = label.partition(":")
    return slug(name) + (f"-{slug(parameters, len(parameters))[-100:]}" if parameters else "")
