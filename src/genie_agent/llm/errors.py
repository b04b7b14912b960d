"""Why no completion came."""


class ModelError(Exception):
    """The message never holds any words that the server wrote."""

    def __init__(
        self, message: str, *, busy: bool = False, down: bool = False, explanation: str = ""
    ) -> None:
        super().__init__(message)
        # The cause is the server's load, and not the request or the set-up.
        self.busy = busy
        # The same request is likely to succeed later.
        self.down = down
        # The server's own words. They may quote the request or the key: for `doctor` alone.
        self.explanation = explanation


class OverContext(ModelError):
    """The request does not fit the model's context."""


class Misconfigured(ModelError):
    """The message ends with the remedy."""


class Rejected(ModelError):
    """The server will not take this request as it is."""

    def __init__(self, status: int, explanation: str) -> None:
        super().__init__(f"the model server answered HTTP {status}", explanation=explanation)
        self.status = status


class NotACompletion(ModelError):
    """Something else answers at that address."""
