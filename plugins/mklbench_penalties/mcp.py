"""The minimax concave penalty on the RKHS norms, which leaves large components unshrunk."""

import numpy as np
from pydantic import Field

from mklbench import Components, Expression, NonConvex, Penalty, Spectra, hookimpl


class Mcp(NonConvex):
    """sum_m MCP_lam(|f_m|_K), whose slope falls from lam to 0 at |f_m|_K = a * lam; not convex"""

    name = "mcp"
    display_name = "MCP"
    colour = "#6699CC"
    source = "Zhang 2010; for groups, Huang, Breheny and Ma 2012"
    # The usual 3 suits a curvature of 1, and a kernel's is far less. One of high rank needs the
    # largest, or it would interpolate as soon as it enters.
    grid = {"a": (30.0, 300.0, 3000.0)}

    a: float = Field(default=3.0, gt=1)  # the penalty is flat for norms beyond a * lam

    def formula(self, f: Components) -> Expression:
        return f.rkhs

    def value(self, lam: np.ndarray, spectra: Spectra, v: np.ndarray) -> float:
        t = np.minimum(spectra.norms(v), self.a * lam)
        return float(np.sum(lam * t - t**2 / (2 * self.a)))

    def tangent(self, lam: np.ndarray, spectra: Spectra, v: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(lam - spectra.norms(v) / self.a, 0))


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Mcp]
