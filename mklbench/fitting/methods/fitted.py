"""What a method gives back, from bare outputs to all that a penalty's solver knows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.fitting.model import Model
from mklbench.fitting.shares import VarianceShares
from mklbench.fitting.tuning.tuner import Tuning
from mklbench.kernels.kernel import Kernel
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Status
from mklbench.objective.theory import Theory


@dataclass(frozen=True, eq=False)
class KernelDetails:
    """What a fit made of each of the M kernels that it could use.

    Attributes
    ----------
    kernels : tuple of Kernel
    norms : ndarray of shape (outputs, M)
        Each component's root mean square on the training rows. It is 0 for an unused kernel.
    rkhs_norms : ndarray of shape (outputs, M), optional
        Each component's norm in its kernel's space.
    weights : ndarray of shape (outputs, M), optional
        The weights of the single kernel that gives the same fit.
    ranks, factor_errors : ndarray of shape (M,), optional
        The rank of each kernel's factor, and the share of its trace that this leaves out.
    """

    kernels: tuple[Kernel, ...]
    norms: Array
    rkhs_norms: Array | None = None
    weights: Array | None = None
    ranks: Array | None = None
    factor_errors: Array | None = None

    @property
    def support(self) -> Array:
        """A boolean for each kernel, which tells whether any output uses it."""
        return np.asarray(self.norms.any(axis=0))

    @property
    def sizes(self) -> Array:
        """The root mean square of each kernel's norms over the outputs."""
        return np.asarray(np.sqrt(np.mean(self.norms**2, axis=0)))


@dataclass(frozen=True, eq=False)
class SolverDetails:
    """The problem that a final fit solved, and how that went.

    Attributes
    ----------
    solver : str
        The solver's name.
    loss : Loss
    lam : float or ndarray
        The weight of the penalty, or one for each kernel.
    objectives : ndarray of shape (outputs,)
    iterations : int
        Their sum over the outputs.
    trace : sequence of (int, float, float)
        The progress of all outputs together: the iterations, the seconds and the largest gap.
    slow : bool
        Whether the solver is a general one, whose time says little of the method.
    penalty : Penalty, optional
        With the parameters that were fitted.
    tuning : Tuning, optional
        What the built-in search tried, if it chose lam.
    """

    solver: str
    loss: Loss
    lam: float | Array
    objectives: Array
    iterations: int = 0
    trace: Sequence[tuple[int, float, float]] = ()
    slow: bool = False
    penalty: Penalty | None = None
    tuning: Tuning | None = None


@dataclass(frozen=True, eq=False)
class FitPath:
    """A method's fits on the same rows at several values of lam, which are the path's steps.

    Attributes
    ----------
    lams : sequence of float
        Falling.
    sizes : ndarray of shape (steps, M)
        `KernelDetails.sizes` at each step.
    scores : callable
        From `Samples` to a list of each step's scores, as `Fitted.scores` gives them.
    chosen : int
        The step of the final fit.
    within_one_error : int, optional
        The step of the largest lam whose held-out cost is within one standard error of the best.
    """

    lams: Sequence[float]
    sizes: Array
    scores: Callable[[Samples], list[Array]]
    chosen: int
    within_one_error: int | None = None


def _outputs_as_scores(samples: Samples, outputs: Array) -> Array:
    return outputs


@dataclass(frozen=True, eq=False)
class Fitted:
    """What `Method.fit` returns. Only `outputs` is required.

    The more a method supplies, the more is measured of it. What takes work to supply is a method
    here, for a subclass to override: it is called only where it is shown, and is not timed.

    Parameters
    ----------
    outputs : callable
        From `Samples` to an array of shape (rows, 1) of values or of scores for the second class,
        or of shape (rows, classes) for three classes or more.
    parameters : str, optional
        The settings that it came to, as ``key=value:key=value``.
    shortfall : str, optional
        How it failed to converge, if it did.
    on_loss_scale : bool, default=True
        Whether the lesson's loss means anything for the outputs. If it does, they get a test loss,
        and under the logistic loss they are log-odds and give probabilities.
    tuning_seconds : float, optional
        The part of its time that went into tuning.
    scores : callable, optional
        From `Samples` and their outputs to what metrics see, and what is predicted or decides the
        class. By default that is the outputs, so a method that fits under a loss with a link
        applies the loss's `mean` here.
    norms : mapping of str to float, optional
        By name, the sizes of the dictionary's kernels that it uses.
    gap : float, optional
        Its certificate, which is the duality gap as a share of the objective.
    theory : Theory, optional
        What a theorem claims for it on a design's learning curve.
    model : Model, optional
        The same function in a form that can be saved; see `from_model`. A `KernelModel` also
        gives each kernel's component.
    variance_shares : callable, optional
        Gives its `VarianceShares`. It is called only where they are shown, and is not timed.
    """

    outputs: Callable[[Samples], Array]
    parameters: str = ""
    shortfall: str = ""
    on_loss_scale: bool = True
    tuning_seconds: float | None = None
    scores: Callable[[Samples, Array], Array] = _outputs_as_scores
    norms: Mapping[str, float] | None = None
    gap: float | None = None
    theory: Theory | None = None
    model: Model | None = None
    variance_shares: Callable[[], VarianceShares] | None = None

    @classmethod
    def from_model(cls, model: Model, **others: Any) -> Self:
        """Make a fit whose outputs and scores are those of a model.

        Parameters
        ----------
        model : Model
            Such as `lesson.covariates_only()` gives.
        **others
            Any other parameters of `Fitted`.

        Returns
        -------
        Fitted
        """
        return cls(model.outputs, scores=model.metric_scores_of, model=model, **others)

    @property
    def status(self) -> Status:
        """How the fit ended, as the results' column `status` has it."""
        return "unconverged" if self.shortfall else "ok"

    def remarks(self) -> list[Warning]:
        """List what the user must be told. Estimators warn of it, and studies report it.

        Returns
        -------
        list of Warning
        """
        return []

    def kernel_details(self) -> KernelDetails | None:
        """Tell what the fit made of each kernel. By default that is what `norms` tells.

        Returns
        -------
        KernelDetails or None
        """
        if self.norms is None:
            return None
        known = {kernel.name: kernel for kernel in self.model.kernels} if self.model else {}
        # A kernel that is known only by its name must match no other by its inputs.
        kernels = tuple(known.get(name) or Kernel(name, gram=-1) for name in self.norms)
        return KernelDetails(kernels, np.array([list(self.norms.values())], dtype=float))

    def solver_details(self) -> SolverDetails | None:
        """Tell which problem the final fit solved, and how that went.

        Returns
        -------
        SolverDetails or None
        """
        return None

    def path(self) -> FitPath | None:
        """Fit the same rows at the other values of lam that were tried.

        Returns
        -------
        FitPath or None
        """
        return None

    def refit(self, kept: Array) -> "Fitted | None":
        """Fit the same setting again with only some kernels, to show what the others were worth.

        Parameters
        ----------
        kept : ndarray of bool
            One for each kernel of `kernel_details`.

        Returns
        -------
        Fitted or None
        """
        return None
