"""The smoothly clipped absolute deviation of the mixed norm, which spares large components."""

import numpy as np
from pydantic import Field

from mklbench import NonConvex, Penalty, Spectra, hookimpl
from mklbench_penalties.mixed import Mixed


class Scad(Mixed, NonConvex):
    """sum_m SCAD_lam(sqrt(|f_m|_n^2 + gamma |f_m|_K^2)); not convex"""

    name = "scad"
    display_name = "SCAD"
    colour = "#7766DD"
    source = "Fan and Li 2001, on the mixed norm"
    # 3.7 suits a risk of curvature 1. A classifier's is far less, so that every component that
    # enters would at once be unpenalised, and the fit would separate the classes. Under a
    # small gamma, a kernel on very many features would interpolate before any other enters.
    grid = {"gamma": (0.1, 1.0), "a": (3.7, 100.0)}

    a: float = Field(default=3.7, gt=2)  # the slope is lam up to lam, and falls to 0 at a * lam

    # The mixed norm's schedule is not SCAD's, so learning curves tune lam.
    theory = Penalty.theory  # type: ignore[assignment]

    def value(self, lam: np.ndarray, spectra: Spectra, v: np.ndarray) -> float:
        t = np.minimum(spectra.norms(self.weights(spectra) * v), self.a * lam)
        return float(np.sum(lam * t - np.maximum(t - lam, 0) ** 2 / (2 * (self.a - 1))))

    def tangent(self, lam: np.ndarray, spectra: Spectra, v: np.ndarray) -> np.ndarray:
        t = spectra.norms(self.weights(spectra) * v)
        return np.asarray(np.clip((self.a * lam - t) / (self.a - 1), 0, lam))


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Scad]
