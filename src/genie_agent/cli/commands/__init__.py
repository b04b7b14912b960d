"""One module for each command. Each has a `run`, and is imported only when it is used."""
