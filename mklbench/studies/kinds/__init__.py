"""One file for each kind of study, named after its command."""
