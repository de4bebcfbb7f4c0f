"""The report's page, with its tables and figures."""
