"""From training rows to a tuned model."""
