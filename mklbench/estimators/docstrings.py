"""The sections that the estimators' docstrings share."""

PARAMETERS = """Parameters
    ----------
    penalty : str, Penalty, Method or scikit-learn estimator, default="mixed"
        What to fit: anything that `mklbench compare` takes, and `mklbench list` shows. That is a
        penalty, as in "l1", "lp:p=4/3" or, with a loss of its own, "l1@LOSS"; another method,
        such as "forest"; a class or an object of either kind; or a scikit-learn estimator. A
        method ignores the parameters below that mean nothing to it, as a forest does `lam`.
    penalty_params : dict, optional
        Parameters to set on `penalty`. A penalty tunes those of its grid that are left unset.
    lam : float or array of shape (M,), optional
        The weight of the penalty, or one for each kernel. By default it is tuned. If it is given,
        nothing is tuned, and the penalty's unset parameters take their defaults.
    loss : str or Loss, optional
        A name from `mklbench list`, with any parameters as in "huber:delta=2".
    kernels : str, Dictionary, KernelFunction or list, default="default"
        The M kernels to combine. "default" suits them to the data, "additive" has one for each
        feature, and a function such as "linear" is put on each view, group or feature. "learnt"
        adds kernels to the default's whose length scales are learnt from the labels. With
        "precomputed", X holds the kernels themselves.
    groups : dict or array-like, optional
        Sets of columns that share their kernels, as {"name": columns} or as one label for each
        column. Columns are given by name, by position from 0, as a slice or as a boolean mask.
    covariates : columns, optional
        Columns that enter linearly and unpenalised, and get no kernel.
    text : columns, optional
        Columns of words or sequences, which get kernels on strings.
    exposure : column, optional
        For counts, what they were counted over, such as person-years. Its logarithm is added to
        f, and the loss is "poisson" by default.
    normalize : bool or "scale", default=True
        Whether to centre each kernel and scale it to a mean diagonal of 1. "scale" only scales.
    fit_intercept : bool, default=True
        Whether the model has the unpenalised constant b.
    solver : str or Solver, default="auto"
        By default, the fastest that suits the penalty and the loss.
    tol : float, default=1e-6
        The duality gap, as a share of the objective, at which the final fit stops.
    time_limit : float, optional
        Seconds for one fit. A fit that stops short warns, and has the status "unconverged".
    max_rank : int, optional
        The most dimensions by which a computed kernel is approximated. By default they grow for
        as long as that helps.
    rank_tol : float, default=1e-4
        The share of a kernel's trace that its approximation may leave out.
    memory_limit : float, optional
        Gigabytes that a fit may take, by default those that are free. A fit that would need more
        is refused, with a `max_rank` that would do.
    folds : int, scikit-learn splitter or list of splits, default=3
        The cross-validation by which it tunes. With 3, a large table needs only the first fold.
    n_lams : int, default=8
        The number of values in the first grid of lam, which the search then refines.
    metric : str or Metric, default="auto"
        What a penalty's tuning optimises, such as "auc". By default it is the held-out loss.
    class_weight : "balanced" or dict, optional
        For a classifier, the weights of the classes in the loss, as {label: weight}.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and whatever else is random.
    n_jobs : int, optional
        The threads for one fit, or -1 for all cores. They help from about 5,000 rows on, and change
        no result beyond rounding."""

ATTRIBUTES = """model_ : Model
        All that predicting needs.
    status_ : {"ok", "stationary", "unconverged"}
        How the fit ended. "stationary" is the most that a non-convex penalty can reach.
    parameters_ : str
        The settings that the method came to, but for lam, as "key=value:key=value".
    kernel_names_ : ndarray of shape (M,) or None
        The kernels' names. Like every attribute below that may be None, it is None for a method
        that does not supply it. A penalty supplies all but the shares, and a forest none.
    support_ : ndarray of bool of shape (M,) or None
        Which kernels were selected. If none was, a warning says why.
    norms_ : ndarray of shape (M,) or None
        The size of each kernel's component f_m, as its root mean square on the training rows.
    rkhs_norms_ : ndarray of shape (M,) or None
        Each component's norm in its kernel's own space.
    kernel_weights_ : ndarray of shape (M,) or None
        The weights of the single kernel that gives the same fit, if the penalty has one.
    ranks_, factor_errors_ : ndarray of shape (M,) or None
        The rank of each kernel's approximation, and the share of its trace that this leaves out.
    variance_shares_ : ndarray of shape (M + 1,) or None
        Each kernel's share of the variance, and last that of the noise. They add up to 1. The
        method "evidence" supplies them.
    variance_share_intervals_ : ndarray of shape (M + 1, 2) or None
        Their 95% intervals.
    view_shares_ : DataFrame or None
        For each view, group or Gram matrix, its `share` and the `low` and `high` of its interval.
    intercept_ : float or None
        The constant b.
    penalty_ : Penalty or None
        The penalty, with the parameters that were fitted.
    lam_ : float, ndarray or None
        The weight of the penalty, as it was fitted.
    objective_ : float or None
        The value that was minimised.
    duality_gap_ : float or None
        The objective is certain to be within this share of the least possible.
    trace_ : list of (int, float, float) or None
        The solver's progress: the iteration, the seconds and the gap.
    tuning_ : Tuning or None
        What was tried, if lam was tuned: `variants`, `lams`, `costs` and `at_edge`.
    n_features_in_ : int
        The number of columns in X, over all views.
    feature_names_in_ : ndarray of str
        Their names, if X was one DataFrame."""
