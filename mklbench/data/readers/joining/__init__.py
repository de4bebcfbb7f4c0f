"""Several files of the same samples, brought into one row order."""
