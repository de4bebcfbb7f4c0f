"""Newton's method for any convex, increasing function of the kernels' norms."""
