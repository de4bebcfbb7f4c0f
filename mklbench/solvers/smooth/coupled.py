"""The same method where a coupling sets each kernel's price.

A kernel's weight is then its variance x. With a = |u| its norm is t = x a, and at the optimum its
pull a equals its price, the penalty's slope in t.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.solvers.smooth.method import Guess, Primal, Step, WeightNewton
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import Ridge, RidgeFit
from mklbench.solvers.smooth.weights import working_kernels

LONGEST = 3.0  # the most that a step may change the logarithm of a weight


class CoupledNewton(WeightNewton):
    def _guess_at(self, point: Primal) -> Guess:
        t = self.spectra.norms(point.v)
        if not t.any():
            t = self._first_norms(point.f)
        return Guess(_ratio(t, self.terms.slopes(t)), point.f, np.ones(len(point.v)))

    def _first_norms(self, f: Array) -> Array:
        """In proportion to the pulls, and of the size at which the prices match them overall."""
        problem, terms = self.problem, self.terms
        derivatives = problem.loss.derivatives(problem.y, f)
        assert derivatives is not None
        pulls = self.spectra.norms(problem.correlations(derivatives[0]))
        t = pulls * (terms.flat_at_zero | (pulls == pulls.max())) * problem.scale / pulls.max()
        for _ in range(3):
            t *= (pulls @ t) / (terms.slopes(t) @ t)
        return np.asarray(t)

    def _step(self, system: Ridge, guess: Guess, fitted: RidgeFit) -> Step:
        terms, x, pulls = self.terms, guess.d, self.spectra.norms(fitted.u)
        assert terms.coupling
        t = x * pulls
        prices = terms.slopes(t)
        scores, flat = _ratio(pulls, prices), terms.flat_at_zero.all()
        kept = np.flatnonzero(t) if flat else working_kernels(x, scores)
        error = np.where(x > 0, np.abs(scores - 1), scores - 1).max()
        diagonal, factor, vector = terms.coupling.hessian(t)
        diagonal, vector = np.where(t > 0, diagonal, 0)[kept], np.nan_to_num(vector[kept])
        bend = terms.strength * (np.diag(diagonal) + factor * np.outer(vector, vector))

        # For y = a dx, the pulls fall by `fall` y, and the norms rise by `rise` y.
        a, (shifts, f) = pulls[kept], self._combine(kept, fitted.u, fitted.v)
        shifts /= a[:, None]
        fall = system.resistance(shifts)
        rise = np.eye(len(kept)) - x[kept, None] * fall
        d, moves = np.zeros((2, len(x)))
        if flat:  # no weight is zero, and a price is about a power of its norm, so use logarithms
            jacobian = (fall / a[:, None] + bend @ rise / prices[kept, None]) * t[kept]
            logs = np.linalg.solve(jacobian, np.log(scores[kept]))
            d[kept] = x[kept] * np.exp(np.clip(logs, -LONGEST, LONGEST))
            y = t[kept] * np.clip(logs, -1, 1)
        else:
            hessian = np.linalg.solve(rise.T, fall)
            hessian = (hessian + hessian.T) / 2 + bend
            norms = minimise_on_orthant(hessian, t[kept], prices[kept] - a)
            y = np.linalg.solve(rise, norms - t[kept])
            new_prices = prices[kept] + bend @ (norms - t[kept])
            d[kept] = norms / np.maximum(new_prices, prices[kept] / 10)
        moves[kept] = y / a
        return Step(f, d, y @ shifts, fitted.u, moves, guess.squares, error)


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.zeros_like(above), where=above > 0)
