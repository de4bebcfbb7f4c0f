"""What every other package uses: arrays, errors, named settings and compiled loops."""
