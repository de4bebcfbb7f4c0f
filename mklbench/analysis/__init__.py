"""From stored results to estimates, intervals and verdicts."""
