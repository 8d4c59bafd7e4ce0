"""Work shared among processes or machines: `--jobs` and `--scheduler`."""
