"""Kernels, dictionaries of them, and their low-rank factors."""
