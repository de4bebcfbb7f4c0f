"""Arrays, errors and named settings."""
