"""Stores scikit-learn's estimators with skops, which unlike pickle runs no code from a file."""

from typing import Any

from mklbench.core.errors import UnsupportedError

# Beside scikit-learn's own estimators and plain arrays, which skops trusts, a file may hold only
# these. They are what fitted trees, splines and imputers hold. The list never comes from a file.
TRUSTED = (
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",  # which a BSpline keeps
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
)


def to_bytes(estimator: Any) -> bytes:
    """The estimator as a file's content, or UnsupportedError if that would not open again."""
    from skops import io  # it imports every estimator of scikit-learn, which takes long

    try:
        content: bytes = io.dumps(estimator)
    except Exception as error:  # an object's own state may raise anything
        raise UnsupportedError(f"its estimator cannot be stored without pickle: {error}") from None
    untrusted = [name for name in io.get_untrusted_types(data=content) if name not in TRUSTED]
    if untrusted:
        raise UnsupportedError(
            f"its estimator holds {', '.join(untrusted)}, and only scikit-learn's own "
            "estimators, trees and splines are safe to open"
        )
    return content


def from_bytes(content: bytes) -> Any:
    """Open the estimator in a file's content. A type that is not trusted raises an error."""
    from skops import io

    return io.loads(content, trusted=list(TRUSTED))
