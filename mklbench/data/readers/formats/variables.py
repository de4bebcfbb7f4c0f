"""The named arrays of a MATLAB or NumPy file, sorted into the target's table and the views."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.readers.formats.conversion import CELL_KINDS, REAL_KINDS

_LABELS = re.compile(r"(?i)y|gt|gnd|truth|(true_?)?labels?|targets?|class(es)?")


class Variables(NamedTuple):
    """The arrays of a file, by what they are for."""

    vectors: dict[str, Array]  # each with one value for each sample
    target: str | None  # one of them
    views: dict[str, Any]  # with samples in rows
    notes: tuple[str, ...]


def without_cells(stored: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Take MATLAB's cell arrays apart into plain arrays.

    A cell array of single values becomes a vector, and one of equal vectors becomes that vector.
    Any other, such as X, becomes X1, X2, ... Returns all the variables, and the names of those
    numbered ones that are views.
    """
    variables = {}
    views: set[str] = set()
    for name, value in stored.items():
        members = list(value.ravel()) if value.dtype == object else []
        is_labels = bool(_LABELS.fullmatch(name))
        if not members:
            variables[name] = value
        elif all(member.shape in ((1,), (1, 1)) for member in members):
            variables[name] = np.array([member.item() for member in members])
        elif (is_labels or is_vector(members[0])) and _all_equal(members):
            variables[name] = members[0]  # the labels, once for each view
        else:
            numbered = {f"{name}{k}": member for k, member in enumerate(members, 1)}
            variables |= numbered
            holds_features = name == "X" or not all(map(is_vector, members))
            if holds_features and not is_labels:
                views.update(numbered)
    return variables, views


def sort_out(variables: dict[str, Any], path: str, known_views: Collection[str] = ()) -> Variables:
    """Sort a file's arrays into the vectors of the target's table, and the views.

    The labels or, without any, the other vectors give the number of samples. Arrays that do not fit
    that number are ignored, with a note.
    """
    vectors, matrices = _by_shape(variables, known_views)
    named_like_labels = [name for name in variables if _LABELS.fullmatch(name)]
    labels = [name for name in named_like_labels if name in vectors]
    sides = [side for matrix in matrices.values() for side in matrix.shape]
    used = set()
    if named_like_labels and not labels:  # the labels may be a matrix
        name = named_like_labels[0]
        outcomes = _outcomes(name, variables[name], sides)
        if outcomes:
            vectors = outcomes | vectors
            labels = list(outcomes)
            used.add(name)

    lengths = [len(vectors[name]) for name in labels or vectors]
    if not lengths:
        return Variables({}, None, matrices, ())
    # Prefer a length that some matrix shares.
    n_samples = next((side for side in sides if side in lengths), lengths[0])
    vectors = {name: vector for name, vector in vectors.items() if len(vector) == n_samples}
    fitting = {name: matrix for name, matrix in matrices.items() if n_samples in matrix.shape}
    views = _upright(fitting, n_samples, path)
    if named_like_labels and not labels and len(vectors) == 1:
        raise InputError(
            f"{path}: {named_like_labels[0]!r} cannot be read as labels, and {some(vectors)} may "
            "be something else; save the labels as a vector of numbers"
        )
    candidates = [name for name in labels if name in vectors] or list(vectors)
    target = candidates[0] if len(candidates) == 1 else None
    used.update(views, vectors)
    ignored = {name: value for name, value in variables.items() if name not in used}
    return Variables(vectors, target, views, _ignored_notes(ignored, path))


def _by_shape(
    variables: dict[str, Any], known_views: Collection[str]
) -> tuple[dict[str, Array], dict[str, Any]]:
    """The vectors, and the matrices that may be views."""
    vectors, matrices = {}, {}
    for name, value in variables.items():
        if value.dtype.kind not in CELL_KINDS:
            continue
        if name in known_views and value.ndim == 2:
            matrices[name] = value
        elif is_vector(value):
            vectors[name] = _dense(value).ravel()
        elif value.ndim == 2 and min(value.shape) > 1 and not _LABELS.fullmatch(name):
            matrices[name] = value
    return vectors, matrices


def _ignored_notes(ignored: dict[str, Any], path: str) -> tuple[str, ...]:
    """A note that names the ignored arrays and their shapes, if there are any."""
    if not ignored:
        return ()
    shapes = [" x ".join(map(str, value.shape)) for value in ignored.values()]
    return (f"ignored {some(ignored)} of {path} (other shapes: {', '.join(shapes[:5])})",)


def _outcomes(name: str, value: Any, sides: list[int]) -> dict[str, Array]:
    """Read a matrix of labels: as the classes that it marks, or else as a target in each column.

    `sides` are the heights and widths of the views, one of which is the number of samples.
    """
    if value.dtype.kind not in REAL_KINDS or value.ndim != 2 or min(value.shape) < 2:
        return {}
    matrix = _dense(value)
    if matrix.shape[1] > matrix.shape[0] and (matrix.shape[1] in sides or not sides):
        matrix = matrix.T
    is_one_hot = np.isin(matrix, (-1, 0, 1)).all() and ((matrix == 1).sum(axis=1) == 1).all()
    if is_one_hot:
        return {name: matrix.argmax(axis=1) + 1}
    return {f"{name}{k}": column for k, column in enumerate(matrix.T, 1)}


def _upright(matrices: dict[str, Any], n: int, path: str) -> dict[str, Any]:
    """Turn the matrices to have their n samples in rows. A square matrix lies as the others do."""
    to_turn = {name for name, matrix in matrices.items() if matrix.shape[0] != n}
    upright = {name for name, matrix in matrices.items() if matrix.shape[1] != n}
    square = [name for name in matrices if name not in to_turn | upright]
    # `to_turn` and `upright` hold the matrices whose shape shows which way they lie.
    if to_turn and not upright:
        to_turn.update(square)
    elif to_turn:
        for name in square:
            matrix = _dense(matrices[name])
            if not np.allclose(matrix, matrix.T):
                raise InputError(
                    f"{path}: {name!r} is {n} x {n}, and the other matrices lie both ways, so its "
                    "samples may be rows or columns; save them all with samples in rows"
                )
    return {name: matrix.T if name in to_turn else matrix for name, matrix in matrices.items()}


def _dense(value: Any) -> Array:
    return np.asarray(value.toarray() if sparse.issparse(value) else value)


def is_vector(value: Any) -> bool:
    """Whether an array has several values, all along one of its axes."""
    return bool(1 < np.prod(value.shape) == max(value.shape))


def _all_equal(members: list[Any]) -> bool:
    return all(np.array_equal(_dense(member), _dense(members[0])) for member in members)
