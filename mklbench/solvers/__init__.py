"""Solvers of the factored problem."""
