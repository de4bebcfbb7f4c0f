"""Newton's method on the kernels' weights, for smooth losses."""
