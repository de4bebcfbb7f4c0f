"""Kernels that are made of the data's matrices: a Gram matrix, distances, or a product of two.

A product is of the two *centred* kernels. Otherwise it would hold each of them as well, and take
the credit for effects that need no interaction.
"""

from collections.abc import Callable

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.kernels.cholesky import LowRank
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.kernel import Kernel


def at_anchors(kernel: Kernel, samples: Samples, anchors: Array, encoder: Encoder) -> Array:
    """(n, terms) What the projection of the kernel's factor is applied to.

    That is the kernel at the anchors, or for a product the terms that `factor` explains.
    """
    if kernel.times is None or not len(anchors):
        return _values(kernel, kernel.gram, samples, anchors, encoder)
    u, v = _less_row_means(kernel, samples, anchors, encoder)
    return np.hstack([u * v, u, v, np.ones((len(samples), 1))])


def factor(
    kernel: Kernel, samples: Samples, encoder: Encoder, of_gram: Callable[[Array], LowRank]
) -> LowRank:
    """Factor a kernel of distances, or a product, on the training rows.

    `of_gram` factors one matrix, with its row numbers as the anchors.
    """
    positions = samples.positions
    assert positions is not None
    if kernel.times is None:
        found = of_gram(_values(kernel, kernel.gram, samples, positions, encoder))
        return found._replace(anchors=positions[found.anchors])
    u, v = _less_row_means(kernel, samples, positions, encoder)
    a, b = u.mean(axis=0), v.mean(axis=0)
    found = of_gram((u - a) * (v - b))
    # A row's means are over all training rows, so each of those is an anchor.
    weights = np.zeros((len(found.rows), len(positions)))
    weights[:, found.anchors] = found.projection
    # (u - a)(v - b) = uv - bu - av + ab, which leaves a and b, of training, in the projection.
    projection = np.hstack([weights, -weights * b, -weights * a, weights @ (a * b)[:, None]])
    return found._replace(anchors=positions, projection=projection)


def _less_row_means(
    kernel: Kernel, samples: Samples, anchors: Array, encoder: Encoder
) -> list[Array]:
    """The two kernels of a product, each less its rows' means over the anchors."""
    both = (_values(kernel, m, samples, anchors, encoder) for m in kernel.matrices)
    return [values - values.mean(axis=1, keepdims=True) for values in both]


def _values(kernel: Kernel, m: int, samples: Samples, anchors: Array, encoder: Encoder) -> Array:
    """(n, anchors) The similarities in matrix m, or those that are made of its distances."""
    assert samples.grams is not None
    entries = samples.grams[:, anchors, m]
    if kernel.decay is None or np.isnan(encoder.typical_distances[m]):
        return entries
    width, power = kernel.decay
    return np.asarray(np.exp(-((entries / (width * encoder.typical_distances[m])) ** power)))
