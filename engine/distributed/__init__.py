"""Runs on a Dask cluster. Nothing here is imported without `--cluster`."""
