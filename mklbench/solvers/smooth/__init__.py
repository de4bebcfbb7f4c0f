"""Newton's method on one weight for each kernel, for `Terms` and a smooth loss.

A norm |D v| is the least of |D v|^2 / (2 d) + d / 2 over the weight d >= 0, where D is diagonal.
For fixed weights the fit is a ridge regression, and what is left is a smooth convex function of M
numbers. A kernel's *score* is the dual norm of its correlations u. At the optimum it is 1 if the
kernel has weight, and at most 1 if it has none.

    method.py    the iteration
    coupled.py   its form for a penalty with a coupling
    shared.py    its form for several targets
    ridge.py     the ridge regression, and `shared_ridge.py` that of several targets
    weights.py   the compiled loops over the coefficients
    orthant.py   the small quadratic programme in the weights
"""
