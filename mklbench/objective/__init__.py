"""What is minimised: losses, penalties, and the problem that joins them.

These symbols mean the same here and in `mklbench.solvers`.

    n, M, R   the numbers of rows, of kernels, and of coefficients in all kernels
    y, f      (n,) the targets, and the model's outputs  f = v @ factors + b @ free
    v         (R,) the kernels' coefficients; v_m are those of kernel m
    b         (k,) the unpenalised coefficients: the intercept and any covariates
    mu        (R,) the eigenvalue that belongs to each coefficient
    t         (M,) one norm of each kernel, by default the RKHS norm |v_m|
    Omega     the penalty, which lam multiplies
    risk      the weighted mean loss; the objective is risk + lam Omega
    alpha     (n,) the dual point, which at the optimum is minus the loss's slope in f
    u         (R,) the correlations of the factors with alpha
    gap       how far the objective may be above its optimum, as a share of the objective

`posing.pose` makes the problem. That of several targets has a first axis for them in y, f, v, b,
alpha and u.
"""
