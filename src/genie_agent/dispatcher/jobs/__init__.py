"""Scripts that run as processes of their own, on the standard library alone."""
