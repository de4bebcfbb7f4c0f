"""New samples for a fitted model, in the form that its training data had."""

from dataclasses import dataclass

import numpy as np

from mklbench.core.errors import InputError
from mklbench.data.dataset import Samples, Schema
from mklbench.data.readers import grams
from mklbench.data.readers.cells import counts_up
from mklbench.data.readers.join import read_tables
from mklbench.data.readers.matching import match
from mklbench.data.readers.wording import count, some
from mklbench.data.source import Source


@dataclass(frozen=True, eq=False)
class NewData:
    samples: Samples
    ids: tuple[str, ...]  # in the first file's own order; row numbers from 1 if it has none
    description: str


def read_samples(source: Source, schema: Schema) -> NewData:
    if missing := [name for name in schema.grams if name not in source.gram]:
        raise InputError(
            f"the model needs the Gram matrices {some(missing)}: give --gram {missing[0]}=FILE, "
            "with a row for each new sample and a column for each training sample"
        )
    matrices = [grams.read_matrix(name, source.gram[name], source) for name in schema.grams]
    needed = {column.view for column in schema.columns}
    views = {view: path for view, path in source.view.items() if view in needed}
    unused = [*(v for v in source.view if v not in needed), *source.gram.keys() - schema.grams]
    notes = [f"ignored {some(sorted(unused))} (not in the model)"] if unused else []

    tables = read_tables(source.data, views, source)
    if tables or schema.columns:
        joined, table = match(tables, schema, source, sort=False, options=("--data", "--view"))
        ids, notes = joined.ids, notes + joined.notes
    else:
        ids = next((matrix.rows for matrix in matrices if matrix.rows), None)
        table = np.empty((len(matrices[0].values), 0))

    blocks = []
    for matrix in matrices:
        rows = grams.arrange(matrix, matrix.rows, ids, len(table), axis=0)
        known = schema.gram_ids
        columns = grams.arrange(matrix, matrix.columns, known, len(known), axis=1)
        blocks.append(matrix.values[np.ix_(rows, columns)])
        if not grams.usable(matrix.columns, known) and not counts_up(known):
            notes.append(f"took the columns of {matrix.name} to be {some(known, 3)}")

    contents = [count(len(table), "row")]
    if schema.columns:
        contents.append(count(len(schema.columns), "feature"))
    if blocks:
        contents.append(count(len(blocks), "Gram matrix", "Gram matrices"))
    if gaps := int(np.isnan(table).sum()):
        contents.append(count(gaps, "missing value"))
    return NewData(
        Samples(table, np.stack(blocks, axis=-1) if blocks else None),
        tuple(ids or (str(i + 1) for i in range(len(table)))),
        "; ".join([", ".join(contents), *notes]),
    )
