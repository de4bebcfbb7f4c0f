"""The hook for kernel functions that learn from the labels of the rows that they are fitted on."""

from abc import abstractmethod
from dataclasses import dataclass

from mklbench.core.arrays import Array
from mklbench.kernels.functions import KernelFunction
from mklbench.kernels.kernel import Kernel


@dataclass(frozen=True, eq=False)
class Labelled:
    """The training rows that a kernel function may learn from, which are all that have weight.

    Attributes
    ----------
    x : ndarray of shape (n, d)
        The kernel's columns, coded as the function is given them.
    y : ndarray of shape (n, outputs)
        The target, with classes as -1 and +1, less its linear fit on the constant and covariates.
    weights : ndarray of shape (n,)
        Each row's weight in the loss.
    subjects : ndarray of shape (n,)
        Integers that are equal for the rows of one subject.
    """

    x: Array
    y: Array
    weights: Array
    subjects: Array


class LearningFunction(KernelFunction):
    """A kernel function that sets some of its parameters from the training labels.

    A subclass implements `learn` beside `__call__`. It learns again in every fold, and each method
    that uses it is charged the time. Selection uses it as it is, since a test's level holds only
    for kernels that have not seen the labels. So it must be a valid kernel before it has learnt.
    """

    @abstractmethod
    def learn(self, rows: Labelled) -> KernelFunction:
        """Learn from one set of training rows.

        Parameters
        ----------
        rows : Labelled

        Returns
        -------
        KernelFunction
            The function to fit these rows with, usually ``self.but(...)``. It takes the same coded
            columns. A saved model keeps its parameters, so they must be numbers or tuples of them.
        """


def learns(kernel: Kernel) -> bool:
    """Whether a kernel's function learns from the labels."""
    return isinstance(kernel.function, LearningFunction)
