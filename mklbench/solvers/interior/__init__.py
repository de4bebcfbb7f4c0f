"""A primal-dual interior point on working sets of kernels and rows, for any loss."""
