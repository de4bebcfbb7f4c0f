"""Checks of a kernel function, and of every kernel that a dictionary makes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.authoring import examples
from mklbench.authoring.outcomes import Checks, Fault, NotApplicableError
from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.data.dataset import Dataset, TextKind
from mklbench.kernels.cholesky import LowRank, Whole
from mklbench.kernels.dictionaries import Dictionary
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.functions import KernelFunction
from mklbench.kernels.kernel import Kernel

ROWS = 30
TOL = 1e-6  # as a share of the largest value
FACTOR_TOL = 1e-9  # the share of the trace that a factor may leave out
TOKENS: dict[TextKind, list[str]] = {
    "dna": list("ACGT"),
    "letters": list("ACDEFGHIKLMNPQRSTVWY"),
    "words": ["the ", "kernel ", "is ", "not ", "very ", "smooth "],
}


class _Case(NamedTuple):
    """A kernel function, with example rows that are coded as it asks."""

    label: str
    function: KernelFunction
    x: Array

    def factor(self) -> LowRank | Whole:
        """The function's own factor of its matrix on these rows."""
        return self.function.factor(self.x, FACTOR_TOL, ROWS)

    @property
    def is_basis(self) -> bool:
        """Whether the function evaluates basis functions, and does not compare two rows.

        Such a function, as splines are, is a kernel only through its `factor`. It shows in having
        other than one column for each anchor.
        """
        if type(self.function).factor is KernelFunction.factor:
            return False
        factor = self.factor()
        return isinstance(factor, LowRank) and factor.projection.shape[1] != len(factor.anchors)

    def gram(self) -> Array:
        """The function's matrix on these rows, which must be square and finite."""
        gram = np.asarray(self.function(self.x, self.x), dtype=float)
        if gram.shape != (ROWS, ROWS):
            raise Fault(f"{self.label}, {ROWS} rows against {ROWS} give the shape {gram.shape}")
        if not np.isfinite(gram).all():
            raise Fault(f"{self.label}, its values hold NaN or infinity")
        return gram

    def compare(self, what: str, got: Array, source: str, wanted: Array) -> None:
        """Raise a Fault unless `got` is close to `wanted`, and show the entry that differs most.

        `what` and `source` are the two arrays' names in the message.
        """
        if np.shape(got) != wanted.shape:
            raise Fault(f"{self.label}, {what} has the shape {np.shape(got)}, not {wanted.shape}")
        errors = np.nan_to_num(np.abs(got - wanted), nan=np.inf)
        if errors.max() > TOL * np.abs(wanted).max():
            worst = np.unravel_index(errors.argmax(), errors.shape)
            raise Fault(
                f"{self.label}, entry {list(map(int, worst))} of {what} is {got[worst]:.6g}, and "
                f"that of {source} is {wanted[worst]:.6g}"
            )


class _KernelChecks(Checks):
    """The checks that every kernel must pass. A subclass offers the cases."""

    names: ClassVar[tuple[str, ...]] = (
        "symmetry",
        "semidefinite",
        "diagonal",
        "factor",
        "rows",
        "takes_sparse",
        "pickling",
    )

    def _offered(self) -> Iterator[_Case]:
        """Yield each kernel function to check, with its rows."""
        raise NotImplementedError

    @cached_property
    def cases(self) -> list[_Case]:
        """The offered cases that their function does not refuse."""
        taken = [case for case in self._offered() if not _is_refused(case)]
        if not taken:
            raise NotApplicableError("it takes none of the example tables")
        return taken

    @property
    def pairwise(self) -> list[_Case]:
        """The cases whose function compares two rows, and is not a basis."""
        cases = [case for case in self.cases if not case.is_basis]
        if not cases:
            raise NotApplicableError("it is a basis, which only `factor` makes a kernel")
        return cases

    def symmetry(self) -> None:
        """Check that k(x, z) = k(z, x)."""
        for case in self.pairwise:
            gram = case.gram()
            case.compare("the matrix", gram, "its transpose", gram.T)

    def semidefinite(self) -> None:
        """Check that no eigenvalue is negative."""
        for case in self.pairwise:
            gram = case.gram()
            least, *_, greatest = np.linalg.eigvalsh((gram + gram.T) / 2)
            if least < -TOL * abs(greatest):
                raise Fault(
                    f"{case.label}, the matrix has eigenvalues from {least:.4g} to {greatest:.4g}"
                )

    def diagonal(self) -> None:
        """Check that `diagonal` is that of the matrix."""
        for case in self.pairwise:
            got = case.function.diagonal(case.x)
            case.compare("`diagonal`", got, "the matrix's", case.gram().diagonal())

    def factor(self) -> None:
        """Check that `factor` gives the matrix, and that its anchors reproduce the factor.

        The anchors are the rows that a new row is compared with, to find its part of the factor.
        """
        for case in self.cases:
            factor = case.factor()
            at_anchors = np.asarray(case.function(case.x, factor.anchors))
            if isinstance(factor, Whole):
                product = stored = factor.gram
                rebuilt = at_anchors
            else:
                product = factor.rows.T @ factor.rows
                stored = factor.rows
                rebuilt = factor.projection @ at_anchors.T
            if not case.is_basis:
                case.compare("the matrix from `factor`", product, "the function", case.gram())
            case.compare("what the anchors of `factor` give", rebuilt, "the factor", stored)

    def rows(self) -> None:
        """Check that a value depends on its two rows alone, not on the rest of their batch."""
        for case in self.cases:
            x, function = case.x, case.function
            z = case.factor().anchors if case.is_basis else x
            whole = np.asarray(function(x, z))
            for some in slice(0, 1), slice(ROWS // 2, None), slice(None, None, -1):
                batch = function(x[some].copy(), z)
                case.compare("a batch of rows", batch, "the same rows among all", whole[some])
                if not case.is_basis:
                    batch = function(x, x[some].copy())
                    case.compare("a batch of columns", batch, "the same among all", whole[:, some])

    def takes_sparse(self) -> None:
        """Check that a function that `takes_sparse` gives the same values either way."""
        cases = [case for case in self.pairwise if case.function.takes_sparse]
        if not cases:
            raise NotApplicableError("it takes only dense rows")
        for case in cases:
            if case.x.shape[1] > 1:  # only wide tables stay sparse
                csr = sparse.csr_array(case.x)
                case.compare("the sparse rows", case.function(csr, csr), "the dense", case.gram())


class FunctionChecks(_KernelChecks):
    """The checks of a kernel function, on one feature and on several."""

    def __init__(self, function: KernelFunction) -> None:
        self.original = self.function = function

    def _offered(self) -> Iterator[_Case]:
        if self.function.takes_text:
            yield from _on_strings(self.function)
            return
        data = examples.table(ROWS)
        if not self.function.compares_rows:
            yield _case(Kernel("one feature", self.function, (0,)), data)
        yield _case(Kernel("three features", self.function, (0, 1, 2)), data)


class DictionaryChecks(_KernelChecks):
    """The checks of the kernels that a dictionary makes of a plain and a structured table."""

    names = ("kernels", *_KernelChecks.names)

    def __init__(self, dictionary: Dictionary) -> None:
        self.original = self.dictionary = dictionary

    def _built(self) -> Iterator[tuple[Dataset, tuple[Kernel, ...]]]:
        """Yield each example table that the dictionary takes, with the kernels that it makes."""
        for data in examples.table(ROWS), examples.table(ROWS, structured=True):
            with suppress(UnsupportedError):
                yield data, self.dictionary.adapted(data.samples, data.schema).build(data.schema)

    def _offered(self) -> Iterator[_Case]:
        for data, kernels in self._built():
            yield from (_case(kernel, data) for kernel in kernels if kernel.function)

    def kernels(self) -> None:
        """Check that the kernels have distinct names, lie on features, and are the same twice."""
        for (data, kernels), (_, again) in zip(self._built(), self._built()):
            if kernels != again:
                raise Fault("it makes other kernels of the same table each time")
            for kernel in kernels:
                on_features = kernel.columns and set(kernel.columns) <= set(data.schema.features)
                if not (kernel.function and on_features):
                    raise Fault(
                        f"{kernel.name} needs a function, and columns among `schema.features` "
                        f"{data.schema.features}; it has {kernel.columns}"
                    )


def _case(kernel: Kernel, data: Dataset) -> _Case:
    """Pair a kernel's function with the table's rows, coded as they would be in a fit."""
    assert kernel.function is not None
    scaling = kernel.scaling or kernel.function.scaling
    x = Encoder.fit(data.samples, data.schema).encode(data.samples, kernel.columns, scaling)
    return _Case(f"on {kernel.name}", kernel.function, x)


def _on_strings(function: KernelFunction) -> Iterator[_Case]:
    """Yield a function of strings with each kind of text, in which one string is missing."""
    rng = np.random.default_rng(0)
    for kind, tokens in TOKENS.items():
        lengths = [0, 1, *rng.integers(10, 40, ROWS - 2)]
        x = np.array([["".join(rng.choice(tokens, size)).strip()] for size in lengths], object)
        for variant in function.on_text(kind).values():
            yield _Case(f"on {kind} with an empty string", variant, x)


def _is_refused(case: _Case) -> bool:
    """Whether the function says, by UnsupportedError, that it does not take these rows."""
    try:
        with np.errstate(all="ignore"):
            case.factor()
    except Exception as error:  # any other error is for the check that meets it to report
        return isinstance(error, UnsupportedError)
    return False
