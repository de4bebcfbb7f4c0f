"""The guards against ids, leaks and subjects."""
