"""Which blocks of the data matter, how surely, and how."""
