"""The dictionary's kernels as plain matrices, for a method that does its own fitting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.model import KernelModel, free_rows
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Factors
from mklbench.objective.losses import Loss


class KernelMatrices:
    """The M kernels of a dictionary on a lesson's n training rows, as `Lesson.kernels` gives them.

    They are normalised as the user has asked: by default each is centred, and scaled to a mean
    diagonal of 1, on the training rows. New rows get the same centring and scale. A computed
    kernel is approximated as `rank_tol` and `max_rank` allow.

    Attributes
    ----------
    names : list of str
        The name of each kernel.
    errors : ndarray of shape (M,)
        The share of each kernel's trace that the approximation leaves out.

    Examples
    --------
    Kernel ridge regression on the sum of the kernels:

    >>> import numpy as np
    >>> from mklbench import Method, MKLRegressor
    >>> class KernelRidge(Method):
    ...     name = "kernel-ridge"
    ...
    ...     def fit(self, lesson):
    ...         kernels, y = lesson.kernels(), lesson.data.target
    ...         gram = kernels.grams().sum(axis=2)
    ...         alpha = np.linalg.solve(gram + np.eye(len(y)), y - y.mean())
    ...         coefficients = [factor.T @ alpha for factor in kernels.factors()]
    ...         return kernels.fitted(coefficients, intercept=y.mean())
    >>> X = np.random.default_rng(0).normal(size=(80, 2))
    >>> MKLRegressor(KernelRidge).fit(X, np.sin(X[:, 0])).score(X, np.sin(X[:, 0])) > 0.9
    True
    """

    def __init__(self, data: Dataset, loss: Loss, encoder: Encoder, factors: Factors) -> None:
        self.names = [embedding.kernel.name for embedding in factors.embeddings]
        self.errors = factors.errors
        self._data = data
        self._loss = loss
        self._encoder = encoder
        self._factors = factors

    def factors(self, samples: Samples | None = None) -> list[Array]:
        """Give each kernel's features, whose inner products are the kernel.

        Parameters
        ----------
        samples : Samples, optional
            New rows. By default, the training rows.

        Returns
        -------
        list of M ndarrays of shape (rows, rank)
            ``factors(new)[m] @ factors()[m].T`` is kernel m between the new and the training rows.
            Those of the training rows are read-only, since other methods share them.
        """
        if samples is not None:
            return [embedding(samples, self._encoder).T for embedding in self._factors.embeddings]
        shared = self._factors.matrix.view()
        shared.flags.writeable = False
        return [shared[self._factors.spectra.block(m)].T for m in range(len(self.names))]

    def grams(self, samples: Samples | None = None) -> Array:
        """Give the Gram matrices against the training rows. `factors` takes far less memory.

        Parameters
        ----------
        samples : Samples, optional
            New rows. By default, the training rows.

        Returns
        -------
        ndarray of shape (rows, n, M)
            The layout that the estimators take as ``kernels="precomputed"``.
        """
        pairs = zip(self.factors(samples), self.factors())
        return np.stack([asked @ training.T for asked, training in pairs], axis=2)

    def fitted(
        self, coefficients: Sequence[Array], intercept: float | Array = 0.0, **others: Any
    ) -> Fitted:
        """Make the `Fitted` of the function ``intercept + sum of factors(x)[m] @ coefficients[m]``.

        It has the kernels' norms, and a model that can be saved and taken apart by kernel, as a
        penalty's can. The function is taken to be on the scale of the lesson's loss.

        Parameters
        ----------
        coefficients : sequence of M ndarrays of shape (rank,) or (rank, outputs)
            A kernel whose coefficients are all zero is left out.
        intercept : float or ndarray of shape (outputs,), default=0
        **others
            Any other parameters of `Fitted`, such as `gap`.

        Returns
        -------
        Fitted
        """
        if len(coefficients) != len(self.names):
            raise InputError(
                f"{len(coefficients)} sets of coefficients for {len(self.names)} kernels"
            )
        n_outputs = self._data.target_type.n_outputs
        components = []
        norms = dict.fromkeys(self.names, 0.0)
        for embedding, factor, given in zip(self._factors.embeddings, self.factors(), coefficients):
            name = embedding.kernel.name
            by_output = np.atleast_2d(np.transpose(given))
            rank = factor.shape[1]
            if by_output.shape != (n_outputs, rank):
                raise InputError(
                    f"the coefficients of {name} have the shape {np.shape(given)}, and not "
                    f"{(rank, n_outputs)}"
                )
            if by_output.any():
                components.append(embedding.combined(by_output))
                on_training_rows = by_output @ factor.T
                norms[name] += float(np.sqrt(np.mean(on_training_rows**2)))
        n_free = len(free_rows(self._data.samples, self._data.schema, self._encoder))
        free = np.zeros((n_outputs, n_free))
        free[:, 0] = intercept
        model = KernelModel.of(self._data, self._loss, self._encoder, components, free)
        return Fitted.from_model(model, norms=norms, **others)
