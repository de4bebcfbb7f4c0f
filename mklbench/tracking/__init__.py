"""MLflow: its store, the runs of a study, the dashboard and saved models."""
