"""Simulated scores of methods that are equally good, and whether a contest tells them apart."""

import numpy as np

METHODS = 17
UNEQUAL = np.geomspace(0.2, 5, METHODS)


def any_claim(found):
    """Whether any method is called ahead of another, which covers all that a sentence can say."""
    return any(found.verdict(*pair) in ("ahead", "behind") for pair in found.family)


def near_twins(rng, shape):
    """Four families of methods, whose members score almost alike."""
    families = rng.normal(size=(*shape[:-1], 4))
    return families[..., np.arange(shape[-1]) % 4] + 0.1 * rng.normal(size=shape)


# Scores of methods whose true means are all equal.
EQUAL = {
    "independent": lambda rng, shape: rng.normal(size=shape),
    "correlated": near_twins,
    "unequal": lambda rng, shape: rng.normal(size=shape) * UNEQUAL,
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "skewed and unequal": lambda rng, shape: (
        (rng.lognormal(0, 0.5, shape) - np.exp(0.125)) * UNEQUAL
    ),
    "tied": lambda rng, shape: rng.binomial(30, 0.97, shape) / 30,
}
