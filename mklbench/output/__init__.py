"""From the analysis to the terminal, the report and MLflow."""
