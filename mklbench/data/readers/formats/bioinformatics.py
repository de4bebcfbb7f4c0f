"""Text formats of bioinformatics: FASTA, and GEO's series matrix."""

import csv
import re

import pandas as pd

from mklbench.core.arrays import Array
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
    """Read the columns `id`, `description` and `sequence`, and the fields of the headers.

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
    if _repeat(ids):
        labels = headers if _repeat(headers) else ids
        return RawTable(
            path, ["header", "sequence"], [labels, sequences], texts=frozenset([1]), target=0
        )
    columns = {"id": ids, **_header_fields(headers), "sequence": sequences}
    last = len(columns) - 1
    return RawTable(
        path,
        list(columns),
        list(columns.values()),
        aside=frozenset(range(1, last)),
        texts=frozenset([last]),
    )


def _repeat(values: Array) -> bool:
    """Whether too few of the values differ for them to be ids."""
    return len(set(values)) <= VARIED * len(values)


def _header_fields(headers: Array) -> dict[str, Array]:
    """What headers hold beside the id: a description, fields between bars, and each `key=value`."""
    fields = []
    for header in headers:
        first_word, _, description = header.partition(" ")
        between_bars = first_word.split("|") if "|" in first_word else []
        own = {"description": description} if description else {}
        own |= {f"field{k}": field for k, field in enumerate(between_bars, 1)}
        own |= dict(re.findall(r"(\w+)=([^\s;\]]+)", description))
        fields.append(own)
    frame = pd.DataFrame(fields).drop(columns=["id", "sequence"], errors="ignore")
    return {str(name): strings(values) for name, values in frame.items()}


def is_series_matrix(text: str) -> bool:
    """Whether the text is a series matrix of GEO."""
    return bool(re.match(r"\s*!", text) and _SERIES_TABLE.search(text))


def read_series_matrix(text: str, file: File, decimal: str | None) -> Tables | Grid:
    """Read the table between the two markers or, as the part `samples`, what is said of those."""
    begin, *ends = _SERIES_TABLE.finditer(text)
    above = text[: begin.end()]
    if file.part:
        choose_part([SAMPLES], file.part, file.path)
        return {"": _samples(above, f"{file.path}:{SAMPLES}")}
    table = text[begin.end() : ends[0].start() if ends else None]
    # Blank lines in place of those above keep the lines' numbers.
    grid = read_delimited("\n" * above.count("\n") + table, file.path, decimal)
    if len(grid.lines) < 2:
        raise InputError(
            f"{file.path} has no values, as is usual for sequencing; take its labels as "
            f"{file.path}:{SAMPLES}, and the counts from the series' supplementary file"
        )
    notes = () if ends else (f"{file.path} lacks its end marker, so it may have been cut short",)
    return grid._replace(notes=notes)


def _samples(text: str, path: str) -> RawTable:
    """The samples' accessions, titles and sources, and characteristics such as `tissue: liver`.

    Those of a second channel end in `_ch2`. A sample's several values of one are joined.
    """
    lines = [cells for cells in csv.reader(text.splitlines(), delimiter="\t") if cells]
    ids = next(cells[1:] for cells in lines if cells[0] == "!Sample_geo_accession")
    columns: dict[str, dict[str, str]] = {}
    for field, *cells in lines:
        if re.fullmatch(r"!Sample_(title|source_name_ch\d)", field):
            columns[field.removeprefix("!Sample_")] = dict(zip(ids, cells))
        elif field.startswith("!Sample_characteristics"):
            channel = "_ch2" if field.endswith("_ch2") else ""
            for sample, cell in zip(ids, cells):
                name, colon, value = cell.partition(":")
                if colon:
                    values = columns.setdefault(name + channel, {})
                    values[sample] = f"{values[sample]};{value}" if sample in values else value
    return from_frame(pd.DataFrame(columns, pd.Index(ids, name="id")), path)
