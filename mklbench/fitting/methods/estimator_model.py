"""A fitted scikit-learn estimator as a model, with the coding of the features that it is given."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit
from sklearn.utils import get_tags

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.data.targets.classes import predicted_class
from mklbench.fitting.model import LEAST_PROBABILITY, Model
from mklbench.kernels.encoder import Encoder

PLACEHOLDER_NAME = re.compile(r"x\d+")  # of a column that came without a name


@dataclass(frozen=True)
class Coding:
    """How samples become an estimator's X. Nothing is scaled."""

    # Sparse training rows are coded by the encoder, which puts numbers before levels and fills
    # every gap. New rows then get the same, however they are stored.
    from_sparse: bool
    one_hot: bool  # whether levels become indicators, and not pandas categories
    fill_gaps: bool  # whether a missing number becomes the training mean
    keep_names: bool = True  # whether X is a DataFrame, where the columns have names
    densify: bool = False


@dataclass(frozen=True, eq=False)
class EstimatorModel(Model):
    """A scikit-learn estimator that was fitted on coded features and on classes' positions."""

    estimator: Any
    encoder: Encoder
    coding: Coding

    def features(self, samples: Samples) -> Any:
        """The estimator's X: a sparse matrix, a DataFrame or an array."""
        if self.coding.from_sparse:
            every_column = tuple(range(len(self.schema.columns)))
            X = self.encoder.encode_sparse(samples, every_column, "none")
            return X.toarray() if self.coding.densify else X
        names, columns = zip(*self._coded_columns(samples))
        has_names = not all(PLACEHOLDER_NAME.fullmatch(name) for name in names)
        if self.coding.one_hot:
            table = np.array(columns).T
            needs_names = has_names and self.coding.keep_names
            return pd.DataFrame(table, columns=list(names)) if needs_names else table
        frame = pd.DataFrame(dict(enumerate(columns)))  # by position, since names may repeat
        frame.columns = list(names)
        return frame

    def _coded_columns(self, samples: Samples) -> list[tuple[str, Any]]:
        """The name and the values of each column of a dense X."""
        stored: Any = samples.table
        table = np.array(stored.toarray() if sparse.issparse(stored) else stored, dtype=float)
        for view, lacking in samples.absent.items():
            table[np.outer(lacking, self.encoder.views == view)] = np.nan
        coded: list[tuple[str, Any]] = []
        for column, values, mean in zip(self.schema.columns, table.T, self.encoder.mean):
            name = column.full_name
            if column.levels and self.coding.one_hot:
                for code, level in enumerate(column.levels):
                    coded.append((f"{name}={level}", (values == code).astype(float)))
            elif column.levels:
                codes = np.nan_to_num(values, nan=-1).astype(int)
                coded.append((name, pd.Categorical.from_codes(codes, column.levels)))
            elif self.coding.fill_gaps:
                coded.append((name, np.where(np.isnan(values), mean, values)))
            else:
                coded.append((name, values))
        return coded

    def outputs(self, samples: Samples) -> Array:
        """(n, outputs) The predicted values, or the evidence for each class against the rest."""
        X = self.features(samples)
        if not self.classes:
            return np.reshape(self.estimator.predict(X), (len(samples), -1)).astype(float)
        seen = getattr(self.estimator, "classes_", np.arange(len(self.classes)))
        evidence = self._evidence(X, len(seen))
        # A class that the training rows lacked comes last.
        by_class = np.full((len(evidence), len(self.classes)), evidence.min() - 1)
        by_class[:, seen] = evidence
        # Two classes have one output: half of the second's evidence less the first's.
        return np.diff(by_class) / 2 if len(self.classes) == 2 else by_class

    def _evidence(self, X: Any, n_classes: int) -> Array:
        """(n, n_classes) The log-odds, or else the decision function, or else zeros."""
        if hasattr(self.estimator, "predict_proba"):
            chances = self.estimator.predict_proba(X)
            return np.asarray(logit(np.clip(chances, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)))
        if hasattr(self.estimator, "decision_function"):
            decisions = np.asarray(self.estimator.decision_function(X), dtype=float)
            if decisions.ndim == 1:
                decisions = np.column_stack([-decisions, decisions])
            if decisions.shape[1] == n_classes:  # and not one for each pair of classes
                return decisions
        return np.zeros((X.shape[0], n_classes))

    def scores_of(self, samples: Samples, outputs: Array) -> Array:
        """Scores that rank the rows as the outputs do, and give the estimator's own classes."""
        if not self.classes:
            return outputs
        predicted = np.ravel(self.estimator.predict(self.features(samples)))  # some give a column
        if (predicted_class(outputs) == predicted).all():
            return outputs
        # Under a tuned threshold or a vote, the estimator's class need not have the best output.
        # So move each score towards that class, by more than any two outputs differ.
        signs = self.target_type.loss_targets(predicted.astype(int)).T
        return np.asarray(outputs + (1 + 2 * np.abs(outputs).max()) * signs)

    @property
    def has_curves(self) -> bool:
        return hasattr(self.estimator, "predict_survival_function")

    def survival(self, samples: Samples, outputs: Array, times: Array) -> Array:
        if not self.has_curves:
            return super().survival(samples, outputs, times)
        # scikit-survival gives step functions, which refuse times beyond the last step.
        curves = self.estimator.predict_survival_function(self.features(samples))
        return np.array(
            [np.append(1.0, curve.y)[np.searchsorted(curve.x, times, "right")] for curve in curves]
        )

    def without_search(self) -> "EstimatorModel":
        """The same model, with only the estimator that a search chose. That is what is saved."""
        chosen = getattr(self.estimator, "best_estimator_", None)
        if chosen is None:
            return self
        # A search may have handed its estimator a plain array.
        coding = replace(
            self.coding,
            keep_names=hasattr(chosen, "feature_names_in_"),
            densify=not get_tags(chosen).input_tags.sparse,
        )
        return replace(self, estimator=chosen, coding=coding)
