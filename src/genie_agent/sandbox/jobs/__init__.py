"""Scripts that run inside a jail, on the standard library alone."""
