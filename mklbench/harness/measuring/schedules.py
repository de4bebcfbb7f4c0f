"""The quantities that the papers' schedules and assumptions are stated in."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.fitting.fit import Space
from mklbench.harness.execution.unit import Case
from mklbench.kernels.factors import Factors
from mklbench.kernels.spectra import Spectra
from mklbench.objective.theory import Regime

LAM = "lam"  # the name of the constant before lam
DELTAS = np.geomspace(1e-4, 1, 200)  # the grid on (0, 1] over which a critical radius must hold
MOST_KERNELS = 200  # whose decay is estimated
LEAST_EIGENVALUES = 3  # to fit a slope to
LEAST_FALL = 0.99  # a spectrum whose last eigenvalue is above this share of its first is flat
LEADING = 3  # eigenfunctions of each kernel, by which the correlations are judged


def nominal_regime(case: Case, n: int, M: int) -> Regime:
    """What a theory can know of a design on n rows and M kernels, before any row is drawn."""
    design = case.design
    assert design
    loss = case.model_spec.loss
    tau = design.tau()
    # Eigenvalues that fall as l^(-1/tau) give a critical radius of this order.
    radius = n ** (-1 / (2 * (1 + tau)))
    return Regime(
        n=n,
        M=M,
        sparsity=int(design.support().sum()),
        tau=tau,
        task=design.task,
        epsilon=max(radius, _least_epsilon(n, M)),
        unit=1.0,
        scale=1.0,
        truth_norms=design.truth_norms(),
        radii=radius,
        loss=loss.name,
        meets=design.meets(loss) if case.knows_support else (),
    )


def regime(case: Case, space: Space, constants: Mapping[str, float], from_spectra: bool) -> Regime:
    """What a theory needs to know of a design's training rows in order to give its lam.

    Each kernel's epsilon is measured if `from_spectra`, and is else the order that tau implies.
    """
    problem = space.problems[0]
    n, M = len(problem.weights), len(problem.spectra)
    nominal = nominal_regime(case, n, M)
    radii = problem.kept("critical radii", lambda: critical_radii(problem.spectra, n), n).copy()
    return replace(
        nominal,
        epsilon=np.maximum(radii, _least_epsilon(n, M)) if from_spectra else nominal.epsilon,
        unit=constants.get(LAM, 1.0) * space.nulls[0].slope,
        scale=problem.scale,
        radii=radii,
        constants=constants,
    )


def _least_epsilon(n: int, M: int) -> float:
    """The cost of choosing among M kernels, below which no epsilon is taken to be."""
    return float(np.sqrt(np.log(max(M, 2)) / n))


def critical_radii(spectra: Spectra, n: int) -> Array:
    """(M,) Each kernel's least epsilon with omega(delta) <= epsilon delta + epsilon^2.

    That must hold for delta in (0, 1]. omega(delta)^2 is the sum of min(mu, delta^2) over the
    kernel's eigenvalues, divided by n.
    """
    deltas = DELTAS[:, None]
    omegas = np.sqrt([spectra.sums(np.minimum(spectra.mu, delta**2)) / n for delta in deltas])
    # For each delta, the positive root of epsilon^2 + delta epsilon - omega = 0.
    roots = (np.sqrt(deltas**2 + 4 * omegas) - deltas) / 2
    return np.asarray(roots.max(axis=0))


def estimated_decay(spectra: Spectra, n: int) -> float:
    """The median tau with mu_l ~ l^(-1/tau), over the eigenvalues that n rows can estimate."""
    estimable = max(LEAST_EIGENVALUES + 1, int(np.sqrt(n)))
    kernels = range(min(len(spectra), MOST_KERNELS))
    taus = [_decay(spectra.mu[spectra.block(m)][:estimable]) for m in kernels]
    return float(np.median(taus))


def _decay(mu: Array) -> float:
    """One kernel's tau. It is 0, as for a finite rank, if the eigenvalues are few or flat."""
    falls = len(mu) >= LEAST_EIGENVALUES and mu[-1] < LEAST_FALL * mu[0]
    if not falls:
        return 0.0
    slope, _ = np.polyfit(np.log(np.arange(1, len(mu) + 1)), np.log(mu), 1)
    return float(-1 / slope)


def correlations(factors: Factors, support: Array) -> tuple[float, float]:
    """How far the kernels are from independent, judged by their leading eigenfunctions.

    `incoherence` is the least |sum f_m|_n^2 / sum |f_m|_n^2 over the true kernels: 1 if they are
    orthogonal, and 0 if they cannot be told apart. `coherence` is the greatest cosine between an
    eigenfunction of a true kernel and one of a false kernel.
    """
    spectra = factors.spectra
    place_in_kernel = np.arange(len(spectra.mu)) - spectra.starts[spectra.owner]
    is_leading = place_in_kernel < LEADING
    lengths = np.sqrt(spectra.mu[is_leading] * factors.matrix.shape[1])
    basis = factors.matrix[is_leading] / lengths[:, None]  # rows of length 1
    is_true = support[spectra.owner[is_leading]]
    cosines = basis[is_true] @ basis.T
    incoherence = max(np.linalg.eigvalsh(cosines[:, is_true]).min(initial=1), 0)
    return float(incoherence), float(np.abs(cosines[:, ~is_true]).max(initial=0))
