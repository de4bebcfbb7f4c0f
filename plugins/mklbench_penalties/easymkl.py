"""EasyMKL, which weights each kernel by how far it sets the classes apart."""

import numpy as np
from pydantic import Field

from mklbench import Adapted, Penalty, Rows, hookimpl
from mklbench_penalties.baselines import Uniform
from mklbench_penalties.two_stage import TwoStage


class EasyMkl(TwoStage):
    """sum_m |f_m|_K^2 / d_m, where d_m is the squared distance between the classes in kernel m"""

    name = "easymkl"
    display_name = "EasyMKL"
    colour = "#AA4499"
    source = "Aiolli and Donini 2015"
    grid = {"spread": (0.1, 0.9)}

    spread: float = Field(default=0.1, gt=0, lt=1)  # the paper's lambda, on the kernels' mean

    def adapt(self, rows: Rows) -> Adapted:
        """Scale each kernel by its RKHS norm in an SVM on the sum of all kernels.

        The paper minimises (1 - spread) g'YKYg + spread |g|^2 over a distribution g on each class,
        where Y = diag(y). That is the dual of an SVM with the squared hinge, whose |f_m|_K^2 is a
        multiple of g'YK_mYg. A regression takes the squared loss in its place, and survival
        its own.
        """
        lam = self.spread / (1 - self.spread) * len(rows.spectra) / len(rows.y)
        loss = {"classification": "squared_hinge", "regression": "squared"}.get(rows.task, "")
        norms = rows.pilot(Uniform(), lam, loss).rkhs
        return Adapted(self, norms / (np.linalg.norm(norms) or 1))


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [EasyMkl]
