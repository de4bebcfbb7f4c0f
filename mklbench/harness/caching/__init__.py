"""Hashes of code and data, which say whether a stored result still holds."""
