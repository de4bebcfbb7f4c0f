"""Minimises any outer function, as the cone programme that cvxpy makes of it.

cvxpy compiles the programme once. Each small problem then changes only its objective, and goes
straight to Clarabel.
"""

from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.objective.formula import Expression
from mklbench.solvers.outer.function import Minimum, Outer, Quadratic

STIFF = 1e3  # kernels outside the working set move just enough to show their prices
# Asked for more than rounding allows, Clarabel spoils an iterate that was good enough. So each
# attempt has a multiple of the tolerance, and the share of the way to a boundary that it goes.
ATTEMPTS = ((1, 0.99), (10, 0.8), (100, 0.7))
RESIDUAL_ALLOWANCE = 10  # tolerances
TIGHT = 1e-6  # below this tolerance rounding matters, so solves are refined and tried again
FINER, TIGHTEST_TOL = 1e-2, 1e-11  # Clarabel's tolerance as a share of the model's, and its least
VALUE_ALLOWANCE = 5  # the model's value may be this many objectives before the tolerance tightens


class Cones(Outer):
    """Any g, as the least cost.x for which b - A x lies in the cones and x[columns] = t."""

    def __init__(self, t: Expression, formula: Expression, constraints: list[Expression]) -> None:
        # Minimising `top`, a bound on the formula, leaves no constant in the cost. The entries of t
        # get the marks 2, 3, ... as their costs, by which they are found among the columns of x.
        top = cp.Variable()
        marks = cp.Parameter(t.size, value=2.0 + np.arange(t.size))
        program = cp.Problem(cp.Minimize(top + marks @ t), [cp.sum(formula) <= top, *constraints])
        data = program.get_problem_data(cp.CLARABEL, ignore_dpp=True)[0]
        self.columns = np.argsort(data["c"])[-t.size :]
        self.cost = (data["c"] == 1).astype(float)
        self.A, self.b = sparse.csc_matrix(data["A"]), data["b"]
        self.dims = data["dims"]  # of the cones, whose rows are equations, inequalities, the rest
        self.homogeneous = not self.b.any()
        # The slopes of g are the multipliers of all the constraints on t but t >= 0 itself.
        self.to_slopes = sparse.csr_array(self.A[:, self.columns].T.multiply(~self._sign_rows()))

    def _sign_rows(self) -> Array:
        """Mark the constraints that only hold one variable at or above zero."""
        A = self.A.tocsr()
        has_one_entry = np.diff(A.indptr) == 1
        is_negative = A.sum(axis=1).A1 < 0
        is_sign: Array = has_one_entry & is_negative & (self.b == 0)
        # Only the inequalities count, which lie between the equations and the other cones.
        is_sign[: self.dims.zero] = False
        is_sign[self.dims.zero + self.dims.nonneg :] = False
        return is_sign

    def _solve(self, P: Any, q: Array, A: Any, b: Array, cones: list[Any], tol: float) -> Any:
        """Minimise x.P.x / 2 + q.x with b - A x in the cones, and return Clarabel's solution.

        Raises LinAlgError if no attempt solves it.
        """
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.max_threads = 1
        settings.direct_solve_method = "qdldl"
        settings.iterative_refinement_enable = tol < TIGHT
        for looser, step in ATTEMPTS:
            asked = looser * tol
            settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = asked
            settings.max_step_fraction = step
            solution = clarabel.DefaultSolver(P, q, A, b, cones, settings).solve()
            solved = str(solution.status) in ("Solved", "AlmostSolved")
            if solved and max(solution.r_prim, solution.r_dual) <= RESIDUAL_ALLOWANCE * asked:
                return solution
            settings.iterative_refinement_enable = True
            if asked >= TIGHT:
                break
        raise np.linalg.LinAlgError(f"the cone programme ended {solution.status}")

    def price(self, s: Array, gain: float, tol: float = 1e-8) -> tuple[float, float]:
        """Solve the programme with the demand s.t >= gain, whose multiplier is the derivative."""
        size = gain / s.max()  # x is divided by it, so that it is of order 1
        demand = np.zeros(len(self.cost))
        demand[self.columns] = -s / s.max()
        solution = self._solve(
            sparse.csc_matrix((len(demand), len(demand))),
            self.cost,
            sparse.vstack([self.A, demand[None]], format="csc"),
            np.append(self.b / size, -1),
            [*dims_to_solver_cones(self.dims), clarabel.NonnegativeConeT(1)],
            tol,
        )
        return solution.obj_val * size, solution.z[-1] / s.max()

    def minimise(self, model: Quadratic, lam: float) -> Minimum:
        """Add the model to the programme's cost, and read the slopes off its multipliers."""
        # Divided by these two, the objective and the norms are of order 1.
        objective = model.objective
        size = max(model.near.max(), np.sqrt(objective / model.hessian.diagonal().max()))
        q = lam * self.cost
        q[self.columns] -= model.pull
        # Clarabel's gap is relative to the model's value, which dwarfs a close fit's objective.
        model_value = max(float(model.pull @ model.near), objective)
        share = min(VALUE_ALLOWANCE * objective / model_value, 1)
        tol = max(model.tol * share * FINER, TIGHTEST_TOL)
        P = self._upper_triangle(model, size**2 / objective)
        cones = dims_to_solver_cones(self.dims)
        solution = self._solve(P, q * size / objective, self.A, self.b / size, cones, tol)
        x = np.array(solution.x) * size
        z = np.array(solution.z) * objective / size  # the multipliers
        t = np.zeros(len(self.columns))
        t[model.working] = model.cleared(x[self.columns[model.working]], tol)
        # The dual point is not quite feasible in the formula's other variables.
        doubt = np.delete(np.abs((lam * self.cost + z @ self.A) * x), self.columns).sum()
        slopes = np.maximum(self.to_slopes @ z, 0)
        conjugate = float(self.b @ z + doubt)

        def feasible(s: Array) -> tuple[float, float]:
            return float((slopes[s > 0] / s[s > 0]).min(initial=1)), conjugate

        value = max(float(self.cost @ x), 0) if t.any() else 0.0
        return Minimum(t, value, slopes, feasible, rough=True)

    def _upper_triangle(self, model: Quadratic, factor: float) -> Any:
        """The model's Hessian times `factor`, as the sparse upper triangle P that Clarabel takes.

        It is laid out by hand, column by column, since this runs at every step.
        """
        order = np.argsort(self.columns[model.working])
        inside = self.columns[model.working[order]]
        outside = np.delete(self.columns, model.working)
        # A working kernel's column runs down to the diagonal. Any other kernel's has only that.
        counts = np.zeros(len(self.cost) + 1, dtype=int)
        counts[inside + 1] = 1 + np.arange(len(inside))
        counts[outside + 1] = 1
        starts = counts.cumsum()
        rows, values = np.empty(starts[-1], dtype=int), np.empty(starts[-1])
        j, i = np.nonzero(np.tri(len(inside), dtype=bool))
        rows[starts[inside][j] + i] = inside[i]
        values[starts[inside][j] + i] = model.hessian[order[i], order[j]]
        rows[starts[outside]] = outside
        values[starts[outside]] = STIFF * np.median(model.hessian.diagonal())
        return sparse.csc_matrix((factor * values, rows, starts), (len(self.cost), len(self.cost)))
