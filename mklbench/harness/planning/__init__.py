"""From a study's settings to the list of its units."""
