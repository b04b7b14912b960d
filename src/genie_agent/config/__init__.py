"""The configuration file: where it is, what it may say, and the credentials it points at."""
