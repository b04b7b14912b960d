"""The model that Genie serves itself when the configuration names none.

This module and `catalog` need only the standard library; the rest needs the `embedded` extra.
"""


class EmbeddedModelError(Exception):
    """The model cannot be fetched or served. The message is meant for the operator."""
