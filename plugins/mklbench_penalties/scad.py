import numpy as np
from pydantic import Field

from mklbench import NonConvex, Penalty, Regime, Spectra, Theory, hookimpl
from mklbench_penalties.mixed import Mixed

# SCAD is flat for large norms. This share of lam stays as its slope there, since an unpenalised
# kernel of full rank would interpolate the data and leave no dual point to certify.
LEAST_SLOPE = 1e-4


class Scad(Mixed, NonConvex):
    """sum_m SCAD_lam(sqrt(|f_m|_n^2 + gamma |f_m|_K^2)); not convex"""

    name = "scad"
    colour = "#332288"
    source = "Fan and Li 2001, on the mixed norm"
    depth = 0.5  # at smaller lam every component is past the flat point, and the fit interpolates

    a: float = Field(default=3.7, gt=2)

    def value(self, lam: np.ndarray, spectra: Spectra, v: np.ndarray) -> float:
        t = spectra.norms(self.weights(spectra) * v)
        capped = np.minimum(t, self.a * lam)
        scad = lam * capped - np.maximum(capped - lam, 0) ** 2 / (2 * (self.a - 1))
        return float(np.sum((1 - LEAST_SLOPE) * scad + LEAST_SLOPE * lam * t))

    def tangent(self, lam: np.ndarray, spectra: Spectra, v: np.ndarray) -> np.ndarray:
        t = spectra.norms(self.weights(spectra) * v)
        slope = np.clip((self.a * lam - t) / (self.a - 1), 0, lam)
        return np.asarray(slope + LEAST_SLOPE * (lam - slope))

    def theory(self, regime: Regime) -> Theory:
        """The mixed norm's schedule. No rate is claimed for it."""
        mixed = super().theory(regime)
        return Theory(mixed.lam, mixed.parameters)


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Scad]
