"""Text formats of bioinformatics: FASTA, and GEO's series matrix."""

import csv
import re

import pandas as pd

from mklbench.core.errors import InputError
from mklbench.data.guards.ids import VARIED
from mklbench.data.readers.formats.conversion import from_frame, strings
from mklbench.data.readers.formats.delimited import read_delimited
from mklbench.data.readers.formats.files import File, choose_part
from mklbench.data.readers.layout.lines import Grid
from mklbench.data.readers.table import RawTable, Tables

_FASTA = re.compile(r"\s*>.*\n\s*[A-Za-z*.\- ]+$", re.M)
_SERIES_TABLE = re.compile(r"^!series_matrix_table_(begin|end)\W*?$", re.M)
SAMPLES = "samples"  # the part of a series matrix that describes its samples


def is_fasta(text: str) -> bool:
    """Whether the text starts with a header of FASTA, and a line of letters."""
    return bool(_FASTA.match(text))


def read_fasta(text: str, path: str) -> RawTable:
    """Read the columns `id`, `description` and `sequence`.

    Headers that repeat are no ids but labels, and then the columns are `header` and `sequence`.
    """
    records = [record.partition("\n") for record in re.split(r"(?m)^[ \t]*>", text)[1:]]
    headers = strings(" ".join(header.split()) for header, _, _ in records)
    sequences = strings("".join(lines.split()) for _, _, lines in records)
    for header, sequence in zip(headers, sequences):
        stray = re.search(r"[^A-Za-z*.\-]", sequence)
        if stray:
            raise InputError(f"{path}: the sequence of {header[:40]!r} holds {stray[0]!r}")
    ids = strings(header.partition(" ")[0] for header in headers)
    descriptions = strings(header.partition(" ")[2] for header in headers)
    if len(set(ids)) <= VARIED * len(ids):
        columns = {"header": headers, "sequence": sequences}
    elif any(descriptions):
        columns = {"id": ids, "description": descriptions, "sequence": sequences}
    else:
        columns = {"id": ids, "sequence": sequences}
    last = len(columns) - 1
    return RawTable(
        path,
        list(columns),
        list(columns.values()),
        aside=frozenset([] if list(columns)[-2] == "id" else [last - 1]),
        texts=frozenset([last]),
        target=None if "id" in columns else 0,
    )


def is_series_matrix(text: str) -> bool:
    """Whether the text is a series matrix of GEO."""
    return text.lstrip().startswith("!") and bool(_SERIES_TABLE.search(text))


def read_series_matrix(text: str, file: File, decimal: str | None) -> Tables | Grid:
    """Read the table between the two markers or, as the part `samples`, what is said of those."""
    begin, *ends = _SERIES_TABLE.finditer(text)
    above = text[: begin.end()]
    if file.part:
        choose_part([SAMPLES], file.part, file.path)
        return {"": _samples(above, f"{file.path}:{SAMPLES}")}
    table = text[begin.end() : ends[0].start() if ends else None]
    # Blank lines in place of those above keep the lines' numbers.
    return read_delimited("\n" * above.count("\n") + table, file.path, decimal)


def _samples(text: str, path: str) -> RawTable:
    """The samples' accessions, with a column for each characteristic, such as `tissue: liver`."""
    lines = [cells for cells in csv.reader(text.splitlines(), delimiter="\t") if cells]
    ids = next(cells[1:] for cells in lines if cells[0] == "!Sample_geo_accession")
    columns: dict[str, dict[str, str]] = {}
    for field, *cells in lines:
        if field.startswith("!Sample_characteristics"):
            for sample, cell in zip(ids, cells):
                name, colon, value = cell.partition(":")
                if colon:
                    columns.setdefault(name, {})[sample] = value
    return from_frame(pd.DataFrame(columns, pd.Index(ids, name="id")), path)
