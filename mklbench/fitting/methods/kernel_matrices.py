"""The dictionary's kernels as plain matrices, for a method that does its own fitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Samples
from mklbench.fitting.calibration import Calibration, HeldOut, calibrate
from mklbench.fitting.fit import Space
from mklbench.fitting.methods.fitted import Fitted, KernelDetails
from mklbench.fitting.model import KernelModel
from mklbench.fitting.remarks import on_separation, what_was_cut
from mklbench.fitting.training import Training
from mklbench.objective.tall import in_double


class KernelMatrices:
    """The M kernels of a dictionary on a lesson's n training rows, as `Lesson.kernels` gives them.

    They are normalised as the user has asked: by default each is centred, and scaled to a mean
    diagonal of 1, on the training rows. New rows get the same centring and scale. A computed
    kernel is approximated as `rank_tol` and `max_rank` allow.

    Attributes
    ----------
    names : list of str
        The name of each kernel.
    kernels : tuple of Kernel
        The kernels themselves, which tell their columns and views.
    errors : ndarray of shape (M,)
        The share of each kernel's trace that the approximation leaves out.
    problems : list of Problem
        For each output, the rows that have weight as a solver takes them: the stacked factors, the
        unpenalised terms, the target and the weights.
    rows : list of ndarray
        For each of those problems, its rows' positions among the training rows.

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

    def __init__(self, training: Training, space: Space) -> None:
        self.names = [kernel.name for kernel in space.kernels]
        self.kernels = space.kernels
        self.errors = space.factors.errors
        training.require_double(space, "this method")
        self.problems = [in_double(problem) for problem in space.problems]
        self.rows = [terms.rows for terms in training.loss_rows]
        self._training = training
        self._space = space
        self._encoder = training.encoder
        self._factors = replace(space.factors, matrix=np.asarray(space.factors.matrix, float))

    def richer(self) -> "KernelMatrices | None":
        """Factor the same kernels with twice the limit on their rank.

        Returns
        -------
        KernelMatrices or None
            None if the limit cuts no kernel, or if `max_rank` or the memory forbids a higher one.
        """
        space = self._training.richer(self._space)
        return KernelMatrices(self._training, space) if space else None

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
        self,
        coefficients: Sequence[Array],
        intercept: float | Array = 0.0,
        *,
        free: Array | None = None,
        weights: Array | None = None,
        held_out: Array | None = None,
        rank_is_enough: bool = True,
        **others: Any,
    ) -> Fitted:
        """Make the `Fitted` of the function ``intercept + sum of factors(x)[m] @ coefficients[m]``.

        It has the kernels' norms, and a model that can be saved and taken apart by kernel, as a
        penalty's can. The function is taken to be on the scale of the lesson's loss.

        Parameters
        ----------
        coefficients : sequence of M ndarrays of shape (rank,) or (rank, outputs)
            A kernel whose coefficients are all zero is left out.
        intercept : float or ndarray of shape (outputs,), default=0
        free : ndarray of shape (outputs, k), optional
            The coefficients of the unpenalised terms of `problems`, which are added too.
        weights : ndarray of shape (M,), optional
            The weights of the single kernel that gives the same fit.
        held_out : ndarray of shape (n, outputs), optional
            For classes, each training row's outputs from a fit without it. The probabilities are
            then calibrated on these, as a tuned penalty's are.
        rank_is_enough : bool, default=True
            If it is false, the user is warned of any kernel that the limit on the rank cuts.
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
        training = self._training
        n_outputs = training.data.target_type.n_outputs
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
        unpenalised = np.zeros((n_outputs, training.free_basis.shape[1]))
        unpenalised[:, 0] = intercept
        remarks: list[Warning] = []
        if free is not None:
            unpenalised += free @ training.free_basis
            remarks += on_separation(training)
        if self._factors.cut.any() and not rank_is_enough:
            remarks.append(what_was_cut(training, self._space))
        calibration = None if held_out is None else self._calibration(held_out)
        loss = training.model_spec.loss
        details = KernelDetails(
            self._space.kernels,
            np.array([list(norms.values())]),
            weights=None if weights is None else weights[None],
        )
        return _FittedKernels.from_model(
            KernelModel.of(
                training.data, loss, self._encoder, components, unpenalised, calibration
            ),
            norms=norms,
            details=details,
            warnings=remarks,
            **others,
        )

    def _calibration(self, outputs: Array) -> Calibration:
        """Learn the probabilities from each row's held-out outputs."""
        data, weights = self._training.data, self._training.weights
        folds = splits.folds(data, self._training.model_spec.options.folds, seed=0)
        make, _ = calibrate([HeldOut(outputs[i], data.target[i], weights[i]) for _, i in folds])
        return make()


@dataclass(frozen=True, eq=False, kw_only=True)
class _FittedKernels(Fitted):
    """A function of the dictionary's kernels, which knows those that it left out too."""

    details: KernelDetails
    warnings: list[Warning]

    def remarks(self) -> list[Warning]:
        return self.warnings

    def kernel_details(self) -> KernelDetails:
        return self.details
