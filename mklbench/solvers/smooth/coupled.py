"""Newton's method on the kernels' weights, for a penalty with a coupling.

A kernel's weight is here its variance x in the ridge. Its *pull* is a = |u|, and its norm is then
t = x a. At the optimum its pull equals its *price*, the penalty's slope in t, which the coupling
makes depend on all the norms.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from mklbench.core.arrays import Array
from mklbench.objective.problem import pooled
from mklbench.objective.terms import ratios
from mklbench.solvers.linalg import diagonal_of
from mklbench.solvers.smooth.method import Guess, Primal, Step, Swept, WeightNewton
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import Ridge
from mklbench.solvers.smooth.weights import admitted

LONGEST = 3.0  # the most that a step may change the logarithm of a weight
MOST_PRICE_FALL = 10  # the factor by which a step may expect a price to fall
CROWDED = 2  # kernels for each row
SIZING_ROUNDS = 3  # of the search for the first norms' size


class _Linearised(NamedTuple):
    """How the k working kernels' pulls, norms and prices answer to a step dx in their weights x.

    For y = a dx, the pulls fall by F y, and the norms rise by y - x F y. The prices rise by the
    coupling's Hessian, diag(diagonal) + factor vector vector', times that.
    """

    fall: Array  # F, or if `basis` is given, F = basis @ fall @ basis.T
    basis: Array | None
    x: Array
    diagonal: Array
    factor: float
    vector: Array


class CoupledNewton(WeightNewton):
    """`WeightNewton` with a step that also follows the prices."""

    entering = 0.0  # the prices are not known until all the norms are

    def _guess_at(self, point: Primal) -> Guess:
        """Set each weight to its kernel's norm over its price.

        The norms are guessed if all are zero, or if one is zero that the penalty never leaves so.
        """
        t = self.spectra.norms(pooled(point.v))
        never_zero = self.terms.flat_at_zero & (self.spectra.ranks > 0)
        if not (t.any() and t[never_zero].all()):
            t = self._first_norms(point.f)
        return Guess(ratios(t, self.terms.slopes(t)), point.f, np.ones(len(self.spectra.mu)))

    def _first_norms(self, f: Array) -> Array:
        """Guess norms in proportion to the pulls, of the size at which the prices match overall."""
        problem, terms = self.problem, self.terms
        pulls = self.spectra.norms(pooled(problem.correlations(problem.derivatives(f).alpha)))
        in_use = terms.flat_at_zero | (pulls == pulls.max())
        t = np.where(in_use, pulls, 0) * problem.scale / pulls.max()
        for _ in range(SIZING_ROUNDS):
            t *= (pulls @ t) / (terms.slopes(t) @ t)
        return np.asarray(t)

    def _is_crowded(self, swept: Swept) -> bool:
        """Whether the working kernels outnumber the rows, in which a step is then solved."""
        return bool(len(swept.working) > CROWDED * swept.shifts.shape[1])

    def _step(self, system: Ridge, guess: Guess, swept: Swept) -> Step:
        """Find Newton's step towards the weights at which each pull equals its price."""
        terms = self.terms
        assert terms.coupling
        none_is_zero = terms.flat_at_zero[0]  # this method is given only all such kernels, or none
        t = guess.d * swept.scores
        prices = terms.slopes(t)
        # `swept.scores` are here the pulls, and a true score is a pull over its price.
        wanted = t > 0 if none_is_zero else admitted(guess.d, ratios(swept.scores, prices))
        swept = swept.only(wanted[swept.working])
        working, shifts = swept.working, swept.shifts
        diagonal, factor, vector = terms.coupling.hessian(t)
        diagonal = terms.strength * np.where(t > 0, diagonal, 0)[working]
        factor = terms.strength * factor
        vector = np.where(t > 0, vector, 0)[working]

        # From here on, vectors hold only the working kernels.
        a, x, t, prices = swept.scores[working], guess.d[working], t[working], prices[working]
        if none_is_zero and self._is_crowded(swept) and diagonal.all():
            fall, basis = system.resistance(np.eye(shifts.shape[1])), shifts[:-1] / a[:, None]
            drift = basis @ (fall @ shifts[-1])
        else:
            resistance = self._resistance(system, swept)
            fall, basis = resistance[:-1, :-1] / a / a[:, None], None
            drift = resistance[-1, :-1] / a
        model = _Linearised(fall, basis, x, diagonal, factor, vector)

        # Correct the prices and pulls for the error that rounding has left in the ridge's solve.
        prices = prices + diagonal * x * drift + factor * (vector @ (x * drift)) * vector
        pulls = a + drift
        scores = pulls / prices

        d, moves = np.zeros((2, len(guess.d)))
        if none_is_zero:
            # No support is in doubt, and the scores of the least kernels may be all rounding.
            shares = ratios(t * prices, np.full(len(t), t @ prices))
            error = np.sqrt(shares @ (scores - 1) ** 2)
            logs = _step_in_logarithms(model, a, t, prices, scores)
            d[working] = x * np.exp(logs.clip(-LONGEST, LONGEST))
            y = t * logs.clip(-1, 1)  # f is moved only as far as the linear model can hold
        else:
            # A score should be 1 for a kernel in use, and at most 1 for the others.
            error = np.where(x > 0, np.abs(scores - 1), scores - 1).max(initial=0)
            d[working], y = _step_in_norms(model, t + x * drift, pulls, prices)
        moves[working] = y / a
        return Step(d, moves, moves[working] @ shifts[:-1] - shifts[-1], error)


def _step_in_logarithms(
    model: _Linearised, a: Array, t: Array, prices: Array, scores: Array
) -> Array:
    """Newton's step in log(x) for log(score) = 0, where a price is about a power of its norm."""
    fall, basis, x, diagonal, factor, vector = model
    # The Jacobian in y is diag(own) + diag(of_fall) F + outer(of_all, vector - F (x vector)).
    own, of_all = diagonal / prices, factor * vector / prices
    of_fall = 1 / a - own * x
    if basis is None:
        jacobian = of_fall[:, None] * fall + np.outer(of_all, vector - fall @ (x * vector))
        diagonal_of(jacobian)[:] += own
        return np.asarray(np.linalg.solve(jacobian, np.log(scores)) / t)
    # It is then diag(own) (I + left @ middle @ right.T), which Woodbury's identity inverts.
    left = np.column_stack([(of_fall / own)[:, None] * basis, of_all / own])
    middle = block_diag(fall, 1.0)
    right = np.column_stack([basis, vector - basis @ (fall @ ((x * vector) @ basis))])
    alone = np.log(scores) / own
    inner = middle @ (right.T @ left)
    diagonal_of(inner)[:] += 1
    return np.asarray((alone - left @ np.linalg.solve(inner, middle @ (alone @ right))) / t)


def _step_in_norms(
    model: _Linearised, norms: Array, pulls: Array, prices: Array
) -> tuple[Array, Array]:
    """Newton's step in the norms, which may take some to zero. Returns the new weights, and y."""
    fall, _, x, diagonal, factor, vector = model
    rise = fall * -x[:, None]
    diagonal_of(rise)[:] += 1
    of_penalty = np.diag(diagonal) + np.outer(factor * vector, vector)
    of_risk = np.linalg.solve(rise.T, fall)
    hessian = (of_risk + of_risk.T) / 2 + of_penalty
    new_norms = minimise_on_orthant(hessian, norms, prices - pulls)
    change = new_norms - norms
    new_prices = np.maximum(prices + of_penalty @ change, prices / MOST_PRICE_FALL)
    return new_norms / new_prices, np.linalg.solve(rise, change)
