"""The same method where a coupling sets each kernel's price.

A kernel's weight is then its variance x. With a = |u| its norm is t = x a, and at the optimum its
pull a equals its price, the penalty's slope in t.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.terms import ratios
from mklbench.solvers.grams import diagonal_of
from mklbench.solvers.smooth.method import Guess, Primal, Step, Swept, WeightNewton
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import Ridge
from mklbench.solvers.smooth.weights import admitted

LONGEST = 3.0  # the most that a step may change the logarithm of a weight


class CoupledNewton(WeightNewton):
    entering = 0.0  # the prices are not known until all the norms are

    def _guess_at(self, point: Primal) -> Guess:
        t = self.spectra.norms(point.v)
        if not (t.any() and t[self.terms.flat_at_zero & (self.spectra.ranks > 0)].all()):
            t = self._first_norms(point.f)
        return Guess(ratios(t, self.terms.slopes(t)), point.f, np.ones(len(point.v)))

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

    def _step(self, system: Ridge, guess: Guess, swept: Swept) -> Step:
        terms, x, flat = self.terms, guess.d, self.terms.flat_at_zero[0]
        assert terms.coupling
        t = x * swept.scores
        prices = terms.slopes(t)
        kept = t > 0 if flat else admitted(x, ratios(swept.scores, prices))
        *_, kept, shifts = swept.only(kept[swept.working])
        diagonal, factor, vector = terms.coupling.hessian(t)
        diagonal, vector = (np.where(t > 0, each, 0)[kept] for each in (diagonal, vector))
        diagonal, factor = terms.strength * diagonal, terms.strength * factor

        # For y = a dx, the pulls fall by `fall` y, and the norms rise by `rise` y.
        a, x, t, prices = swept.scores[kept], x[kept], t[kept], prices[kept]
        shifts[:-1] /= a[:, None]
        resistance = system.resistance(shifts)
        fall, drift = resistance[:-1, :-1], resistance[-1, :-1]
        rise = fall * -x[:, None]
        diagonal_of(rise)[:] += 1
        # Where an exact ridge would have put them.
        prices = prices + diagonal * x * drift + factor * (vector @ (x * drift)) * vector
        pulls, norms = a + drift, t + x * drift
        scores = pulls / prices
        error = np.where(x > 0, np.abs(scores - 1), scores - 1).max(initial=0)
        d, moves = np.zeros((2, len(guess.d)))
        if flat:  # no weight is zero, and a price is about a power of its norm, so use logarithms
            bent = diagonal[:, None] * rise + np.outer(factor * vector, vector @ rise)
            jacobian = (fall / a[:, None] + bent / prices[:, None]) * t
            logs = np.linalg.solve(jacobian, np.log(scores))
            d[kept] = x * np.exp(logs.clip(-LONGEST, LONGEST))
            y = t * logs.clip(-1, 1)
        else:
            bend = np.diag(diagonal) + np.outer(factor * vector, vector)
            hessian = np.linalg.solve(rise.T, fall)
            new = minimise_on_orthant((hessian + hessian.T) / 2 + bend, norms, prices - pulls)
            y = np.linalg.solve(rise, new - norms)
            d[kept] = new / np.maximum(prices + bend @ (new - norms), prices / 10)
        moves[kept] = y / a
        return Step(d, moves, y @ shifts[:-1] - shifts[-1], error)
