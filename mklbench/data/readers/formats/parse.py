"""Telling a file's format from its content, and handing it to that format's reader."""

import pyarrow as pa
from pyarrow import parquet

from mklbench.core.errors import InputError
from mklbench.data.readers.formats import arrays, bioinformatics, delimited
from mklbench.data.readers.formats.arff_files import is_arff, read_arff
from mklbench.data.readers.formats.conversion import from_frame
from mklbench.data.readers.formats.files import choose_part, open_file, parsing
from mklbench.data.readers.formats.libsvm import is_libsvm, read_libsvm
from mklbench.data.readers.formats.openml import read_openml
from mklbench.data.readers.formats.workbooks import read_sheet
from mklbench.data.readers.layout.lines import Grid
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source


def parse(path: str, source: Source) -> Tables | Grid:
    """Parse a file. Text and sheets give a grid, in which the table is still to be found.

    Any other format gives its table under "", and under their own names any views that it holds.
    """
    if path.startswith("openml:"):
        return {"": read_openml(path)}
    file = open_file(path)
    if file.is_workbook:
        return read_sheet(file, source)
    parts = arrays.read_arrays(file, next(iter(source.targets), None))
    if parts is not None:
        return parts
    is_parquet = file.content.startswith(b"PAR1")
    text = "" if is_parquet else file.text()
    if bioinformatics.is_series_matrix(text):
        with parsing(path, "series matrix"):
            return bioinformatics.read_series_matrix(text, file, source.decimal)
    if file.part:
        raise InputError(f"{file.path} has no part {file.part!r}: it is one table")
    if is_parquet:
        with parsing(path, "Parquet"):
            # pandas reads through Arrow's datasets, which take far more memory on a wide file.
            # Its threads would stay behind, and keep a study from forking its workers.
            reader = parquet.ParquetFile(pa.BufferReader(file.content), pre_buffer=False)
            stored = reader.read(use_threads=False)
            del file, reader  # so that no more than two copies of the table exist at once
            frame = stored.to_pandas(self_destruct=True, use_threads=False)
            pa.default_memory_pool().release_unused()
            return {"": from_frame(frame, path)}
    del file  # as above
    if bioinformatics.is_fasta(text):
        return {"": bioinformatics.read_fasta(text, path)}
    lone_text = delimited.read_lone_text(text, path, source.text)
    if lone_text is not None:
        return {"": lone_text}
    if is_arff(text):
        with parsing(path, "ARFF"):
            return {"": read_arff(text, path)}
    if is_libsvm(text):
        return {"": read_libsvm(text, path)}
    return delimited.read_delimited(text, path, source.decimal)


def only_view(parts: Tables, path: str) -> RawTable:
    """The one view in a file, or its own table if it has none. Several are an error."""
    views = list(filter(None, parts))
    return parts[choose_part(views or [""], "", path)]
