"""Datasets and their splits, from arrays or files."""
