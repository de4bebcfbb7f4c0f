"""Choosing lam and the other parameters on held-out rows."""
