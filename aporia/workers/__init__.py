"""Child processes and Dask: `--jobs`, `--scheduler`, and the background of an editor."""
