"""A model's predictions as a table, and the model as MLflow serves it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import frames
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.levels import label
from mklbench.data.readers.wording import some
from mklbench.fitting.metrics import predicted_class
from mklbench.fitting.model import Model
from mklbench.tracking.client import mlflow
from mklbench.tracking.model_format import blank_row

NOTE = "note"
MAX_SIGNATURE = 30_000  # columns; MLflow takes too long to write and read a longer list


def predictions(model: Model, samples: Samples) -> pd.DataFrame:
    scores = model.scores(samples)
    if not model.classes:
        return pd.DataFrame({"prediction": scores[:, 0]})
    columns: dict[str, Array] = {"prediction": np.array(model.classes)[predicted_class(scores)]}
    columns |= {
        f"score {name}": score for name, score in zip(model.classes[-scores.shape[1] :], scores.T)
    }
    if model.log_odds:
        columns |= {
            f"probability {name}": p
            for name, p in zip(model.classes, model.probabilities(scores).T)
        }
    return pd.DataFrame(columns)


class Served:
    """Takes a DataFrame with the training columns. A view's are named `VIEW: COLUMN`, and a Gram
    matrix is like a view with a column for each training sample.
    """

    def __init__(self, model: Model) -> None:
        self.model, schema = model, model.schema
        similarities = [Column(i, view=name) for name in schema.grams for i in schema.gram_ids]
        self.inputs = (*schema.columns, *similarities)

    @cached_property
    def used(self) -> set[Column]:
        """The inputs that predictions depend on."""
        schema, kernels = self.model.schema, [part.kernel for part in self.model.components]
        columns = set(schema.covariates).union(*(kernel.columns for kernel in kernels))
        grams = {schema.grams[kernel.gram] for kernel in kernels if kernel.function is None}
        return {c for j, c in enumerate(self.inputs) if j in columns or c.view in grams}

    def signature(self) -> Any:
        """Inputs may be of any type, or MLflow would refuse integers and booleans."""
        types = mlflow().types
        anything, inputs = types.schema.AnyType(), None
        if len(self.inputs) <= MAX_SIGNATURE:
            inputs = types.Schema(
                [
                    types.ColSpec(anything, c.full_name, required=c in self.used and not c.view)
                    for c in self.inputs
                ]
            )
        example = predictions(self.model, blank_row(self.model.schema))
        outputs = [
            types.ColSpec("double" if dtype.kind == "f" else "string", name)
            for name, dtype in example.dtypes.items()
        ]
        outputs.append(types.ColSpec("string", NOTE, required=False))
        return mlflow().models.ModelSignature(inputs, types.Schema(outputs))

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        frame = pd.DataFrame(model_input)
        samples = self._samples(frame.rename(columns=str).reset_index(drop=True))
        table = predictions(self.model, samples)
        # A server's warnings never reach its client, so they go into the answer.
        if any(notes := self._notes(samples)):
            table[NOTE] = notes
        return table.set_index(frame.index)

    def _samples(self, frame: pd.DataFrame) -> Samples:
        schema = self.model.schema
        given = {column.view for column in self.inputs if column.full_name in frame}
        lacking = [c for c in self.inputs if c in self.used and c.full_name not in frame]
        if len(lacking) < len(self.used):
            lacking = [column for column in lacking if column.view in {"", *given}]
        if lacking:
            raise InputError(f"the input lacks the columns {some(c.full_name for c in lacking)}")
        if schema.missing:
            frame = frame.mask(frame.map(label).isin(schema.missing))
        views = {
            view: frame.reindex(columns=[c.full_name for c in columns]).set_axis(
                [c.name for c in columns], axis=1
            )
            for view, columns in frames.by_view(Schema(self.inputs)).items()
        }
        samples = frames.new_samples(views, Schema(self.inputs))
        if not schema.grams:
            return samples
        table, similarities = np.hsplit(samples.table, [len(schema.columns)])
        grams = similarities.reshape(len(frame), len(schema.grams), -1).transpose(0, 2, 1)
        for m, name in enumerate(schema.grams):
            gaps = np.isnan(grams[:, :, m]).any(axis=1) & ~samples.absent.get(name, np.False_)
            if gaps.any() and any(column.view == name for column in self.used):
                raise InputError(f"the Gram matrix {name!r} has a missing value")
        return replace(samples, table=table, grams=np.nan_to_num(grams))

    def _notes(self, samples: Samples) -> list[str]:
        unseen = frames.unseen_levels(samples, self.model.schema)
        marks = {f"new level in {name!r}": rows for name, rows in unseen.items()}
        used = {column.view for column in self.used}
        marks |= {f"lacks {name!r}": rows for name, rows in samples.absent.items() if name in used}
        return ["; ".join(n for n, rows in marks.items() if rows[i]) for i in range(len(samples))]
