"""A model that predicts the mean of what several others predict."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.fitting.model import LEAST_PROBABILITY, Model
from mklbench.kernels.kernel import Kernel


@dataclass(frozen=True, eq=False)
class MeanModel(Model):
    """The mean of its members' predicted numbers, or of their probabilities as log-odds."""

    members: tuple[Model, ...]

    @property
    def kernels(self) -> list[Kernel]:
        return list(dict.fromkeys(kernel for member in self.members for kernel in member.kernels))

    @property
    def columns(self) -> set[int]:
        return set().union(*(member.columns for member in self.members))

    @property
    def gram_anchors(self) -> list[tuple[int, Array]]:
        return [anchors for member in self.members for anchors in member.gram_anchors]

    @property
    def parts(self) -> list[Model]:
        return [part for member in self.members for part in member.parts]

    def outputs(self, samples: Samples) -> Array:
        each = [(member, member.outputs(samples)) for member in self.members]
        if not self.log_odds:
            return np.asarray(np.mean([member.scores_of(samples, f) for member, f in each], axis=0))
        chances = np.mean([member.probabilities_of(f) for member, f in each], axis=0)
        log_odds = logit(np.clip(chances, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        # Two classes have one output, which speaks for the second.
        return np.asarray(log_odds[:, -self.target_type.n_outputs :])

    def scores_of(self, samples: Samples, outputs: Array) -> Array:
        return outputs

    def on_wild_cells(self, samples: Samples) -> str:
        # The member that uses most columns has the longest sentence.
        return max((member.on_wild_cells(samples) for member in self.members), key=len)
