"""A primal-dual interior point on working sets of kernels and rows, for `Terms` and any loss.

Each inequality of the problem has a *slack*, which says how far it is from binding, and a *price*,
which is its multiplier. At the optimum one of each pair is zero. The method keeps both positive,
and takes Newton steps that shrink all their products together. The sum of those products is the
*complementarity*, which is about the duality gap.

The inequalities are of three kinds. *Bounds* keep the dual point alpha in the loss's domain. A
*cone* |x| <= t stands for each norm of the penalty, with the *head* t and the *tail* x. *Caps* keep
heads under the radius.

    search.py, working_sets.py   which kernels and rows to solve for, and when to stop
    method.py                    the iterate, on one working set
    barriers.py                  the inequalities, with their start and their linearisation
    step.py                      one compiled step
    newton.py, curvature.py      its linear system
    pairs.py, cones.py           the arithmetic of the bounds and caps, and of the cones
"""
