"""The algorithms that minimise risk + lam Omega, each of which proves how close it has come.

`mklbench.objective` explains the symbols. There are four solvers, and `driver.py` picks the first
that takes the penalty:

    native.py      `Terms`, by `smooth/` for a smooth loss and otherwise by `interior/`
    admm.py        any `Regulariser`
    outer/         a convex, increasing formula of one norm of each kernel
    reference.py   any convex formula, through cvxpy

`reweighting.py` fits a non-convex penalty by a sequence of these, and `entry.py` lays out the grid
of lam. `least_squares.py` brings Cox's loss to the methods that take only sums over rows. The other
modules are parts that the solvers share.
"""
