"""The quantities that the papers' schedules and assumptions are stated in."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.fitting.fit import Space
from mklbench.harness.execution.unit import Case
from mklbench.kernels.factors import Factors
from mklbench.kernels.spectra import Spectra
from mklbench.objective.theory import Regime


def regime(case: Case, space: Space, constant: float, from_spectra: bool) -> Regime:
    design, problem, loss = case.design, space.problems[0], case.model_spec.loss
    assert design
    n, M, tau = len(problem.y), len(problem.spectra), design.tau()
    floor = float(np.sqrt(np.log(max(M, 2)) / n))
    radii = problem.kept("critical radii", lambda: critical_radii(problem.spectra, n), n).copy()
    order = max(floor, n ** (-1 / (2 * (1 + tau))))
    return Regime(
        n=n,
        M=M,
        sparsity=int(design.support().sum()),
        tau=tau,
        task=design.task,
        epsilon=np.maximum(radii, floor) if from_spectra else order,
        unit=constant * space.nulls[0].slope,
        scale=problem.scale,
        truth_norms=design.truth_norms(),
        radii=radii,
        loss=loss.name,
        meets=design.meets(loss) if case.knows_support else (),
    )


def critical_radii(spectra: Spectra, n: int) -> Array:
    """(M,) The least epsilon with omega(delta) <= epsilon delta + epsilon^2 on (0, 1].

    omega(delta)^2 is the sum of min(mu, delta^2) over the kernel's eigenvalues, divided by n.
    """
    deltas = np.geomspace(1e-4, 1, 200)[:, None]
    omegas = np.sqrt([spectra.sums(np.minimum(spectra.mu, delta**2)) / n for delta in deltas])
    return np.asarray(((np.sqrt(deltas**2 + 4 * omegas) - deltas) / 2).max(axis=0))


def estimated_decay(spectra: Spectra, n: int) -> float:
    """The median tau with mu_l ~ l^(-1/tau), over the eigenvalues that n rows can estimate."""
    taus = []
    for m in range(min(len(spectra), 200)):
        mu = spectra.mu[spectra.block(m)][: max(4, int(np.sqrt(n)))]
        falls = len(mu) >= 3 and mu[-1] < 0.99 * mu[0]
        slope = (
            np.polyfit(np.log(np.arange(1, len(mu) + 1)), np.log(mu), 1)[0] if falls else -np.inf
        )
        taus.append(-1 / slope)
    return float(np.median(taus))


def correlations(factors: Factors, support: Array, leading: int = 3) -> tuple[float, float]:
    """How far the kernels are from independent, judged by their leading eigenfunctions.

    `incoherence` is the least |sum f_m|_n^2 / sum |f_m|_n^2 over the true kernels: 1 if they are
    orthogonal, and 0 if they cannot be told apart. `coherence` is the greatest cosine between an
    eigenfunction of a true kernel and one of a false kernel.
    """
    spectra = factors.spectra
    rows = np.arange(len(spectra.mu)) - spectra.starts[spectra.owner] < leading
    basis = factors.matrix[rows] / np.sqrt(spectra.mu[rows] * factors.matrix.shape[1])[:, None]
    true = support[spectra.owner[rows]]
    cosines = basis[true] @ basis.T
    incoherence = max(np.linalg.eigvalsh(cosines[:, true]).min(initial=1), 0)
    return float(incoherence), float(np.abs(cosines[:, ~true]).max(initial=0))
