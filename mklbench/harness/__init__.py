"""From a study's settings to stored results."""
