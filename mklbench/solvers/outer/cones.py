"""Any outer function, as the cone programme that cvxpy makes of it. Clarabel solves it directly."""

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


class Cones(Outer):
    """g(t) is the least cost.x with b - A x in the cones and x[columns] = t."""

    def __init__(self, t: Expression, formula: Expression, constraints: list[Expression]) -> None:
        # The epigraph leaves no constant in the cost, and the marks show where t has gone.
        top, marks = cp.Variable(), cp.Parameter(t.size, value=2.0 + np.arange(t.size))
        program = cp.Problem(cp.Minimize(top + marks @ t), [cp.sum(formula) <= top, *constraints])
        data = program.get_problem_data(cp.CLARABEL, ignore_dpp=True)[0]
        self.columns = np.argsort(data["c"])[-t.size :]
        self.cost = 1.0 * (data["c"] == 1)
        self.A, self.b, self.dims = sparse.csc_matrix(data["A"]), data["b"], data["dims"]
        self.homogeneous = not self.b.any()
        # The slopes of g are the multipliers of all the constraints on t but t >= 0 itself.
        rows = self.A.tocsr()
        signs = (np.diff(rows.indptr) == 1) & (self.b == 0) & (rows.sum(axis=1).A1 < 0)
        signs[: self.dims.zero] = signs[self.dims.zero + self.dims.nonneg :] = False
        self.to_slopes = sparse.csr_array(self.A[:, self.columns].T.multiply(~signs))

    def _solve(self, P: Any, q: Array, A: Any, b: Array, cones: list[Any], tol: float) -> Any:
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.direct_solve_method = False, 1, "qdldl"
        settings.iterative_refinement_enable = tol < 1e-6
        # Asked for more than rounding allows, Clarabel spoils an iterate that was good enough.
        for asked, step in ((tol, 0.99), (10 * tol, 0.8), (100 * tol, 0.7)):
            settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = asked
            settings.max_step_fraction = step
            found = clarabel.DefaultSolver(P, q, A, b, cones, settings).solve()
            solved = str(found.status) in ("Solved", "AlmostSolved")
            if solved and max(found.r_prim, found.r_dual) <= 10 * asked:
                return found
            settings.iterative_refinement_enable = True
            if asked >= 1e-6:
                break
        raise np.linalg.LinAlgError(f"the cone programme ended {found.status}")

    def price(self, s: Array, gain: float, tol: float = 1e-8) -> tuple[float, float]:
        size, demand = gain / s.max(), np.zeros(len(self.cost))
        demand[self.columns] = -s / s.max()
        found = self._solve(
            sparse.csc_matrix((len(demand),) * 2),
            self.cost,
            sparse.vstack([self.A, demand[None]], format="csc"),
            np.append(self.b / size, -1),
            [*dims_to_solver_cones(self.dims), clarabel.NonnegativeConeT(1)],
            tol,
        )
        return found.obj_val * size, found.z[-1] / s.max()

    def minimise(self, model: Quadratic, lam: float) -> Minimum:
        # In these units the norms and the objective are of order 1.
        bends, unit = model.hessian.diagonal(), model.objective
        size = max(model.near.max(), np.sqrt(unit / bends.max()))
        q = lam * self.cost
        q[self.columns] -= model.pull
        # Clarabel's gap is relative to the model's value, which dwarfs a close fit's objective.
        share = min(5 * unit / max(float(model.pull @ model.near), unit), 1)
        tol = max(model.tol * share * 1e-2, 1e-11)
        P = self._upper_triangle(model, size**2 / unit)
        cones = dims_to_solver_cones(self.dims)
        found = self._solve(P, q * size / unit, self.A, self.b / size, cones, tol)
        x, z = np.array(found.x) * size, np.array(found.z) * unit / size
        t = np.zeros(len(self.columns))
        t[model.working] = model.cleared(x[self.columns[model.working]], tol)
        # The dual point is not quite feasible in the formula's other variables.
        doubt = np.delete(np.abs((lam * self.cost + z @ self.A) * x), self.columns).sum()
        slopes, conjugate = np.maximum(self.to_slopes @ z, 0), float(self.b @ z + doubt)

        def feasible(s: Array) -> tuple[float, float]:
            return float((slopes[s > 0] / s[s > 0]).min(initial=1)), conjugate

        return Minimum(t, max(float(self.cost @ x), 0) * t.any(), slopes, feasible, rough=True)

    def _upper_triangle(self, model: Quadratic, factor: float) -> Any:
        order = np.argsort(inside := self.columns[model.working])
        inside, outside = inside[order], np.delete(self.columns, model.working)
        counts = np.zeros(len(self.cost) + 1, dtype=int)
        counts[inside + 1], counts[outside + 1] = 1 + np.arange(len(inside)), 1
        starts = counts.cumsum()
        rows, values = np.empty(starts[-1], dtype=int), np.empty(starts[-1])
        j, i = np.nonzero(np.tri(len(inside), dtype=bool))
        rows[starts[inside][j] + i] = inside[i]
        values[starts[inside][j] + i] = model.hessian[order[i], order[j]]
        rows[starts[outside]] = outside
        values[starts[outside]] = STIFF * np.median(model.hessian.diagonal())
        return sparse.csc_matrix((factor * values, rows, starts), (len(self.cost),) * 2)
