"""Escapes and shortens users' text, so that no kind of output reads it as markup or code."""

import re

import pandas as pd

LONGEST_PARAMETERS = 100  # characters that a label's parameters may take in a file's name
NUMBER_OR_SIGNS = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?|[-+/ ]+")  # such as -1.5e-3, or +/-


def printable(text: object) -> str:
    """The text without the control characters that steer a terminal or break a table."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))


def markdown(text: object) -> str:
    """The text with all that Markdown would read as markup escaped."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def plot_label(text: object, longest: int = 32) -> str:
    """The text for Matplotlib, cut in the middle: long names often differ only at their ends."""
    label = printable(text)
    if len(label) > longest:
        head = longest // 2
        tail = longest - head - 1
        label = label[:head] + "…" + label[-tail:]
    return label.replace("$", r"\$")


def magnitude(value: float) -> str:
    """A number to one digit, such as 3e-07."""
    return f"{value:.0e}" if value else "0"


def spreadsheet(cell: object) -> object:
    """The cell, with a leading apostrophe if a spreadsheet would run it as a formula.

    Numbers and bare signs are no formulas.
    """
    if not isinstance(cell, str) or not cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell
    return cell if NUMBER_OR_SIGNS.fullmatch(cell) else "'" + cell


def to_csv(table: pd.DataFrame) -> str:
    """The table as CSV that is safe to open in a spreadsheet."""
    words = table.select_dtypes(exclude=["number", "bool"])
    safe = table.copy()
    for column in words:
        safe[column] = words[column].map(spreadsheet)
    return str(safe.rename(columns=spreadsheet).to_csv(index=False, lineterminator="\n"))


def slug(text: str, longest: int = 40) -> str:
    """The text in a form that is safe in a file name, a metric key and a URL."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:longest] or "data"


def file_stem(label: str) -> str:
    """A label such as "additive:n=100" in a form that is safe in a file name.

    Long parameters are cut from the front, since the swept ones come last and tell files apart.
    """
    name, _, parameters = label.partition(":")
    if not parameters:
        return slug(name)
    ending = slug(parameters, longest=len(parameters))[-LONGEST_PARAMETERS:]
    return f"{slug(name)}-{ending}"
