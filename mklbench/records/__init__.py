"""The typed results of a study, and their store."""
