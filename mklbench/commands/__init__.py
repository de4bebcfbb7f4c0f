"""One module for each group of commands. They import the numerical code only when run."""
