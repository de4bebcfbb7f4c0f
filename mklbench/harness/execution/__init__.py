"""Running units, in local workers or on Dask."""
