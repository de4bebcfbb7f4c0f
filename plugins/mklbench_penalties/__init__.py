"""The built-in penalties. They use only the public API, and load like any other plugin.

In their formulas f_m is the component of kernel m, |f_m|_K is its RKHS norm (`f.rkhs`), and |f_m|_n
is its empirical norm (`f.empirical`), the root mean square on the training rows.
"""
