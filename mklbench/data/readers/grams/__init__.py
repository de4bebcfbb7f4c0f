"""Gram matrices from files: read, checked, and brought into the order of the samples."""
