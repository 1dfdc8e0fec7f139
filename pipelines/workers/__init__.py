"""Running tasks in supervised child processes, on this machine or a Dask cluster."""
