class UsageError(Exception):
    """The command line is wrong. Exit status 2."""


class CommandFailed(Exception):
    """The command could not do its job. Exit status 1."""
