"""genie-matrix: Matrix events in, posts out. It alone holds the token and the keys."""
