"""A first-order solver for any regulariser with a prox and a conjugate.

ADMM splits the fit into a least-squares step with one cached SVD, the prox of the
loss and the prox of the penalty. Anderson extrapolation speeds up its slow final phase.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.losses import PiecewiseQuadratic
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.regulariser import Regulariser
from mklbench.solvers.base import Progress, Solver, Stop
from mklbench.solvers.least_squares import BY_LEAST_SQUARES, by_least_squares
from mklbench.solvers.null import fit_without_kernels

CHECK_EVERY = 20  # steps between certificates
MEMORY = 10  # the steps from which Anderson's method extrapolates
ANDERSON_RIDGE = 1e-10  # as a share of the trace of its least squares
# The search for the prox of a loss that is not piecewise quadratic.
PROX_STEPS, PROX_TOL = 60, 1e-12
INSIDE = 1e-100  # that search keeps this far from an end of the domain that is 0
TINY = 1e-300  # keeps Anderson's least squares solvable when nothing has changed


class ADMM(Solver):
    """First-order splitting, for any penalty with a prox and a conjugate"""

    name = "admm"
    priority = 20
    kinds = (Problem, *BY_LEAST_SQUARES)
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
        omega = omega.scaled(lam)
        progress = Progress(problem, stop)
        v, b, alpha = (start.v, start.b, start.alpha) if start else fit_without_kernels(problem)
        if isinstance(problem, BY_LEAST_SQUARES):

            def method(posed: Problem, stop: Stop, start: Solution) -> Solution:
                return self.solve(posed, penalty, lam, stop, start)

            by_least_squares(method, omega, progress, omega.project(v), b)
            return progress.solution()
        splitting = _Splitting(problem, omega, omega.project(v), b, alpha)
        for step in range(0, self.max_steps + 1, CHECK_EVERY):
            v, b = splitting.v, splitting.b
            alpha = problem.feasible(splitting.alpha)
            objective = problem.risk(problem.predict(v, b)) + omega.value(v)
            bound = problem.lower_bound(omega, alpha, problem.correlations(alpha))
            progress.record(step, v, b, alpha, objective, bound)
            if progress.converged or progress.late or np.isnan(objective):
                break
            # Rebalancing ever more rarely lets the method settle.
            rounds = step // CHECK_EVERY
            if rounds.bit_count() <= 1:  # 0, 1, 2, 4, 8, ...
                splitting.rebalance(objective)
            splitting.advance(CHECK_EVERY)
        return progress.solution()


def loss_multiplier(problem: Problem, f: Array, step: float, guess: Array) -> Array:
    """Find the alpha for which f + step alpha is the prox of the loss at f.

    Each row's alpha maximises dual(alpha) - alpha f - step alpha^2 / 2. Newton's method finds it
    from `guess`, and falls back on bisection where it would leave the bracket around the root.
    """
    low, high = problem.domain
    is_quadratic = isinstance(problem.loss, PiecewiseQuadratic)
    if not is_quadratic:
        # At an end of its domain, the dual's derivatives may be infinite.
        low, high = np.nextafter(low + INSIDE, high), np.nextafter(high - INSIDE, low)
    alpha = np.clip(guess, low, high)
    left, right = problem.domain  # the bracket
    for _ in range(PROX_STEPS):
        dual_slope, curvature = problem.loss.dual_derivatives(problem.y, alpha)
        slope = dual_slope - problem.offset - f - step * alpha
        left, right = np.where(slope > 0, alpha, left), np.where(slope < 0, alpha, right)
        newton = np.clip(alpha + slope / (curvature + step), low, high)
        if is_quadratic:  # one step is exact
            return np.asarray(newton)
        width = right - left
        # By concavity, a row can gain at most its slope times the width of its bracket.
        if (np.abs(slope) * np.minimum(width, 1)).max() <= PROX_TOL:
            break
        in_bracket = (newton > left) & (newton < right)
        at_root = np.abs(slope) <= PROX_TOL
        trusted = in_bracket | at_root | np.isinf(width)  # an endless bracket cannot be halved
        middle = np.nan_to_num(left / 2 + right / 2)
        alpha = np.where(trusted, newton, middle).clip(low, high)
    return np.asarray(alpha)


class _Splitting:
    """Douglas-Rachford on (v, f), between the two proxes and the subspace f = v F + b free.

    `state` holds the inputs of both proxes, scaled so that the iteration never lengthens a
    difference. The rows are multiplied by `roots`, so that their weights become 1.
    """

    def __init__(self, problem: Problem, omega: Regulariser, v: Array, b: Array, alpha: Array):
        self.problem, self.omega = problem, omega
        self.v, self.b, self.alpha = v, b, alpha
        self.f = problem.predict(v, b)
        self.u = problem.correlations(alpha)
        self.roots = np.sqrt(problem.weights)
        self.free_basis = np.linalg.qr((problem.free * self.roots).T)[0]
        self.to_b = np.linalg.pinv(problem.free * self.roots)
        self.factors = problem.factors * self.roots
        # The SVD is of what is left of the factors once the free rows have been fitted to them.
        projected = self.factors - (self.factors @ self.free_basis) @ self.free_basis.T
        self.left, self.singular, self.right = np.linalg.svd(projected, full_matrices=False)

    def rebalance(self, objective: float) -> None:
        """Set each prox's step to the ratio of a primal size to a dual one, and start afresh."""
        problem = self.problem
        alpha_size = float(np.linalg.norm(self.roots * self.alpha)) or objective / problem.scale
        self.f_step = objective / alpha_size**2
        v_size = np.linalg.norm(self.v)
        u_size = np.linalg.norm(self.u * (self.v != 0))
        top_eigenvalue = self.singular.max(initial=0) ** 2 or 1.0
        self.v_step = float(v_size / u_size) if v_size and u_size else self.f_step / top_eigenvalue
        self.state = np.concatenate(
            [
                (self.v + self.v_step * self.u) / np.sqrt(self.v_step),
                self.roots * (self.f - self.f_step * self.alpha) / np.sqrt(self.f_step),
            ]
        )

    def _residual(self, state: Array) -> Array:
        """The move that one plain iteration makes from `state`. It also updates the iterate."""
        v_root, f_root = np.sqrt(self.v_step), np.sqrt(self.f_step)
        v_in = state[: len(self.v)] * v_root
        f_in = state[len(self.v) :] * f_root / self.roots
        # The two proxes.
        self.v = self.omega.prox(v_in, self.v_step)
        self.u = (v_in - self.v) / self.v_step
        self.alpha = loss_multiplier(self.problem, f_in, self.f_step, self.alpha)
        self.f = f_in + self.f_step * self.alpha
        # Reflect the inputs in them, and project that on the subspace, which is a ridge regression.
        v = 2 * self.v - v_in
        f = self.roots * (2 * self.f - f_in)
        gain = self.singular / (self.singular**2 + self.f_step / self.v_step)
        v = v + self.left @ (gain * (self.right @ f - self.singular * (v @ self.left)))
        fitted = v @ self.factors
        self.b = (f - fitted) @ self.to_b
        fitted += self.free_basis @ ((f - fitted) @ self.free_basis)
        return np.concatenate([(v - self.v) / v_root, (fitted - self.roots * self.f) / f_root])

    def advance(self, steps: int) -> None:
        """Take `steps` steps, each extrapolated from the last few unless the residual grows."""
        residual = self._residual(self.state)
        moves: list[Array] = []
        changes: list[Array] = []  # of the residual, by each move
        for _ in range(steps):
            move = residual
            if moves:
                # Find the mix of recent moves whose changes best cancel the residual.
                recent = np.array(changes[-MEMORY:])
                gram = recent @ recent.T
                gram += (ANDERSON_RIDGE * gram.trace() + TINY) * np.eye(len(gram))
                mix = np.linalg.solve(gram, recent @ residual)
                move = residual - mix @ (np.array(moves[-MEMORY:]) + recent)
            following = self._residual(self.state + move)
            if moves and not following @ following <= residual @ residual:
                move = residual  # the plain iteration never lets the residual grow
                following = self._residual(self.state + move)
            moves.append(move)
            changes.append(following - residual)
            self.state = self.state + move
            residual = following
