"""The `norms` solver: Newton's method for any convex, increasing function of the kernels' norms.

Such a penalty is g(t), where t holds one norm of each kernel, and g is its *outer function*. Each
step models the risk as a quadratic in t alone, and minimises that plus g, which is a small problem.

    solver.py, method.py   the solver, and its iteration
    smoothing.py           a loss with a kink, made smooth for Newton's method
    reading.py, groups.py  finding g in a formula, and the fastest method for it
    function.py            what the iteration asks of g
    sorted_sum.py, norm_sum.py, cones.py   the small problem, for two families of g and for any
    latent.py              a family of g that the native solver can take instead
"""
