"""Keeps users' text as text in each kind of output."""

import re

import pandas as pd

LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end it would be read as an option
    "*": "{*}",
    "±": r"$\pm$",
}


def printable(text: object) -> str:
    """Without the control characters that steer a terminal or break a table."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))


def latex(text: object) -> str:
    return printable(text).translate(str.maketrans(LATEX))


def markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def plot_label(text: object, longest: int = 32) -> str:
    label = printable(text)
    return (label if len(label) <= longest else label[: longest - 1] + "…").replace("$", r"\$")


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


def slug(text: str) -> str:
    """Safe in a file name, a metric key and a URL."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:40] or "data"
