"""The base of every error that this package raises."""


class TriMemoryError(Exception):
    """Something that the caller can put right. The message names the value at fault and the way out."""


class InvalidInputError(TriMemoryError, ValueError):
    """An argument that cannot be used. Nothing was changed."""


class NotFoundError(InvalidInputError):
    """An id that names nothing of this user's. Another user's id gets the very same error."""


class WithheldError(TriMemoryError):
    """Stands for another's error, whose message may quote a user. `original` goes to the error log, not to traces."""

    def __init__(self, message: str, original: BaseException) -> None:
        super().__init__(message, original)
        self.original = original

    def __str__(self) -> str:
        return f"{self.args[0]} failed with {type(self.original).__name__}. The session's error log has the details."

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"
