"""A first-order solver for any regulariser with a prox and a conjugate.

ADMM splits the fit into a least-squares step with one cached eigendecomposition, the prox of the
loss and the prox of the penalty. Anderson extrapolation speeds up its slow final phase.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.losses import PiecewiseQuadratic
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.regulariser import Regulariser
from mklbench.solvers.base import Progress, Solver, Stop
from mklbench.solvers.null import fit_without_kernels

CHECK_EVERY, MEMORY = 20, 10


class ADMM(Solver):
    """First-order splitting, for any penalty with a prox and a conjugate"""

    name = "admm"
    priority = 20
    max_steps: int = 50_000

    def refusal(self, problem: Problem, penalty: Penalty) -> str | None:
        return None if penalty.regulariser(problem.spectra) else "it has no regulariser"

    def solve(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        stop: Stop,
        start: Solution | None = None,
    ) -> Solution:
        omega = penalty.regulariser(problem.spectra)
        assert omega is not None
        omega, progress = omega.scaled(lam), Progress(problem, stop)
        v, b, alpha = (start.v, start.b, start.alpha) if start else fit_without_kernels(problem)
        splitting = _Splitting(problem, omega, omega.project(v), b, alpha)
        for step in range(0, self.max_steps + 1, CHECK_EVERY):
            v, b, alpha = splitting.v, splitting.b, problem.feasible(splitting.alpha)
            objective = problem.risk(problem.predict(v, b)) + omega.value(v)
            bound = problem.lower_bound(omega, alpha, problem.correlations(alpha))
            progress.record(step, v, b, alpha, objective, bound)
            if progress.converged or progress.late or np.isnan(objective):
                break
            # Rebalancing ever more rarely lets the method settle.
            rounds = step // CHECK_EVERY
            if rounds & (rounds - 1) == 0:
                splitting.rebalance(objective)
            splitting.advance(CHECK_EVERY)
        return progress.solution()


def loss_multiplier(problem: Problem, f: Array, step: float, guess: Array) -> Array:
    """The alpha for which f + step alpha is the prox of the loss at f."""
    low, high = problem.domain
    if not isinstance(problem.loss, PiecewiseQuadratic):
        # At an end of its domain, the dual's derivatives may be infinite.
        low, high = np.nextafter(low + 1e-100, high), np.nextafter(high - 1e-100, low)
    alpha = np.clip(guess, low, high)
    left, right = problem.domain
    for _ in range(60):
        wanted, curvature = problem.loss.dual_derivatives(problem.y, alpha)
        slope = wanted - f - step * alpha
        left, right = np.where(slope > 0, alpha, left), np.where(slope < 0, alpha, right)
        newton = np.clip(alpha + slope / (curvature + step), low, high)
        if isinstance(problem.loss, PiecewiseQuadratic):
            return np.asarray(newton)
        if (np.abs(slope) * np.minimum(right - left, 1)).max() <= 1e-12:
            break
        inside = ((newton > left) & (newton < right)) | (np.abs(slope) <= 1e-12)
        inside |= np.isinf(right - left)
        alpha = np.where(inside, newton, np.nan_to_num(left / 2 + right / 2)).clip(low, high)
    return np.asarray(alpha)


class _Splitting:
    """Douglas-Rachford on (v, f), between the two proxes and the subspace f = v F + b free."""

    def __init__(self, problem: Problem, omega: Regulariser, v: Array, b: Array, alpha: Array):
        self.problem, self.omega = problem, omega
        self.v, self.b, self.alpha = v, b, alpha
        self.f, self.u = problem.predict(v, b), problem.correlations(alpha)
        self.roots = np.sqrt(problem.weights)
        self.free = np.linalg.qr((problem.free * self.roots).T)[0]
        self.to_b = np.linalg.pinv(problem.free * self.roots)
        self.factors = problem.factors * self.roots
        projected = self.factors - (self.factors @ self.free) @ self.free.T
        self.left, self.singular, self.right = np.linalg.svd(projected, full_matrices=False)

    def rebalance(self, objective: float) -> None:
        """Set each step to the ratio of a primal size to a dual one."""
        problem = self.problem
        alpha = float(np.linalg.norm(self.roots * self.alpha)) or objective / problem.scale
        self.f_step = objective / alpha**2
        v, u = np.linalg.norm(self.v), np.linalg.norm(self.u * (self.v != 0))
        top = self.singular.max(initial=0) ** 2 or 1.0
        self.v_step = float(v / u) if v and u else self.f_step / top
        self.state = np.concatenate(
            [
                (self.v + self.v_step * self.u) / np.sqrt(self.v_step),
                self.roots * (self.f - self.f_step * self.alpha) / np.sqrt(self.f_step),
            ]
        )

    def _residual(self, state: Array) -> Array:
        """The move that one plain iteration makes."""
        v_root, f_root = np.sqrt(self.v_step), np.sqrt(self.f_step)
        v_in, f_in = state[: len(self.v)] * v_root, state[len(self.v) :] * f_root / self.roots
        self.v = self.omega.prox(v_in, self.v_step)
        self.alpha = loss_multiplier(self.problem, f_in, self.f_step, self.alpha)
        self.f, self.u = f_in + self.f_step * self.alpha, (v_in - self.v) / self.v_step
        v, f = 2 * self.v - v_in, self.roots * (2 * self.f - f_in)
        gain = self.singular / (self.singular**2 + self.f_step / self.v_step)
        v = v + self.left @ (gain * (self.right @ f - self.singular * (v @ self.left)))
        fitted = v @ self.factors
        self.b = (f - fitted) @ self.to_b
        fitted += self.free @ ((f - fitted) @ self.free)
        return np.concatenate([(v - self.v) / v_root, (fitted - self.roots * self.f) / f_root])

    def advance(self, steps: int) -> None:
        residual = self._residual(self.state)
        moves: list[Array] = []
        changes: list[Array] = []
        for _ in range(steps):
            move = residual
            if moves:
                recent = np.array(changes[-MEMORY:])
                gram = recent @ recent.T
                gram += (1e-10 * gram.trace() + 1e-300) * np.eye(len(gram))
                mix = np.linalg.solve(gram, recent @ residual)
                move = residual - mix @ (np.array(moves[-MEMORY:]) + recent)
            following = self._residual(self.state + move)
            if moves and not following @ following <= residual @ residual:
                move = residual  # the plain iteration never lets the residual grow
                following = self._residual(self.state + move)
            moves.append(move)
            changes.append(following - residual)
            self.state, residual = self.state + move, following
