class Refused(Exception):
    """A request that cannot be met. On the wire it becomes a `failure` with this code and text."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
