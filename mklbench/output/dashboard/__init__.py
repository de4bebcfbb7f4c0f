"""The dashboard's own page within MLflow."""
