"""The kinds of study, and running one from its settings to its report."""
