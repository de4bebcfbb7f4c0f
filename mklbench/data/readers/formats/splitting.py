"""Splits text into lines of cells, at a separator that is known."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mklbench.core.errors import InputError
from mklbench.data.readers.layout.lines import FileLine, Lines

LONGEST_CELL = 2**31 - 1  # the most that the csv module takes on every system
PIECE = 2_000_000  # characters that are worked on together, so that a long text is never copied
LAST_SPACE = 0x3000
_SPACES = "".join(filter(str.isspace, map(chr, range(LAST_SPACE + 1))))  # what Python strips


def split(text: str, separator: str, path: str) -> Lines:
    """The lines that are not blank. A quote that is left open is an error.

    The csv module reads as far as there are quotes, and Arrow splits the rest many times faster.
    """
    n_quoted = text.count("\n", 0, text.rfind('"')) + 1 if '"' in text else 0
    last_read = 0

    def quoted_part() -> Iterator[FileLine]:
        nonlocal last_read
        for line in each_line(text, separator) if n_quoted else ():
            last_read = line.number
            yield line
            if last_read >= n_quoted:
                return

    try:
        parts = [Lines.of(quoted_part())]
    except csv.Error as error:
        raise InputError(f"{path}: {error} after line {last_read}; is a quote left open?") from None
    if last_read >= n_quoted:  # or else the csv module has come to the end
        parts += _split_unquoted(text, separator, last_read)
    lines = Lines.joined(parts)
    last_cell = lines[-1].cells[-1] if lines else ""
    if "\n" in last_cell and not text.rstrip().endswith('"'):
        number = lines[-1].number - last_cell.count("\n")
        raise InputError(f"{path}: a quote is left open near line {number}")
    return lines


def each_line(text: str, separator: str, quoted: bool = True) -> Iterator[FileLine]:
    """Split text with the csv module, and skip the blank lines."""
    stream: Iterator[str] = chain.from_iterable(map(io.StringIO, _pieces(text)))
    if separator == " ":
        stream = (line.replace("\t", " ").strip(" \n") + "\n" for line in stream)
    csv.field_size_limit(LONGEST_CELL)  # a cell may hold a book or a genome
    quote = '"' if quoted else None
    reader = csv.reader(stream, delimiter=separator, quotechar=quote, skipinitialspace=True)
    for written in reader:
        cells = list(map(str.strip, written))
        if any(cells):
            yield FileLine(reader.line_num, cells)


def empty_lines(text: str, separator: str) -> tuple[int, ...]:
    """The lines of nothing but separators and quotes, which are rows whose cells are all empty."""
    empty_row = re.compile(f'\n["{separator.strip(" ")}]+(?=\n)')
    numbers = []
    n_above = 0
    for piece in _pieces(text):
        framed = f"\n{piece}\n"
        number, counted = n_above, 0
        for found in empty_row.finditer(framed):
            number += framed.count("\n", counted, found.end())
            counted = found.end()
            numbers.append(number)
        n_above += piece.count("\n")
    return tuple(numbers)


def _split_unquoted(text: str, separator: str, n_skipped: int) -> Iterator[Lines]:
    """Split the lines below the first `n_skipped`, which hold no quotes, a piece at a time."""
    n_above = 0
    for piece in _pieces(text):
        whole = pc.split_pattern(pa.array([piece.removesuffix("\n")]), "\n").flatten()
        numbers = n_above + 1 + np.arange(len(whole))
        n_above += len(whole)
        start = np.count_nonzero(numbers <= n_skipped)
        if separator == " ":
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(whole[start:]))
        else:
            rows = pc.split_pattern(whole[start:], separator)
        stripped = pa.ListArray.from_arrays(rows.offsets, pc.utf8_trim(rows.values, _SPACES))
        lines = Lines(numbers[start:], [stripped])
        yield lines.where(lines.extents() > 0)


def _pieces(text: str) -> Iterator[str]:
    """The text in pieces of whole lines."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + PIECE) + 1 or len(text)
        yield text[start:end]
        start = end
