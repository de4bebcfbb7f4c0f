"""The adaptive group lasso, which penalises least the kernels that a first fit found largest."""

from pydantic import Field

from mklbench import Adapted, Components, Expression, Penalty, Rows, hookimpl
from mklbench_penalties.mixed import Mixed

LEAST_NOISE = 1e-6  # a hinge fit that separates the classes leaves only rounding
PILOT_REFITS = 2


class Adaptive(Penalty):
    """sum_m w_m sqrt(|f_m|_n^2 + gamma |f_m|_K^2), where 1 / w_m is f_m's size in a first fit"""

    name = "adaptive"
    display_name = "Adaptive"
    colour = "#C2386F"
    source = "Bach 2008; Huang, Horowitz and Wei 2010"
    grid = {"gamma": (0.01, 0.1, 1.0)}

    gamma: float = Field(default=0.05, ge=0)
    pilot: float = Field(default=0.2, gt=0, lt=1)  # the pilot's first lam, over lam_max

    def adapt(self, rows: Rows) -> Adapted:
        """Scale each kernel by its size in a pilot fit.

        The pilot is refitted with its lam scaled by the noise that the last fit left unexplained.
        So where there is little noise, weak effects are kept.
        """
        mixed = Mixed(gamma=self.gamma)
        first_lam = self.pilot * rows.lam_max(mixed)
        fit = rows.pilot(mixed, first_lam)
        for _ in range(PILOT_REFITS):
            noise = max(fit.unexplained, LEAST_NOISE) ** 0.5
            fit = rows.pilot(mixed, first_lam * noise)
        return Adapted(self, fit.empirical / (fit.empirical.max() or 1))

    def formula(self, f: Components) -> Expression:
        return Mixed(gamma=self.gamma).formula(f)


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Adaptive]
