"""The base of every error that this package raises."""


class TriMemoryError(Exception):
    """Something that the caller can put right. The message names the value at fault and the way out."""


class InvalidInputError(TriMemoryError, ValueError):
    """An argument that cannot be used. Nothing was changed."""
