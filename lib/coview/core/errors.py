"""Faults that a user can act on. Their messages are shown as they are, with no traceback."""


class CoviewError(Exception):
    """A fault whose message names its cause and its remedy.

    `code` names the cause for programs, and never changes. docs/errors.md lists those of calls.
    """

    code = "unavailable"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class InputError(CoviewError):
    """A file, setting or request is malformed. Over gRPC: INVALID_ARGUMENT."""

    code = "invalid_request"


class NotFoundError(CoviewError):
    """The listing or release named does not exist. Over gRPC: NOT_FOUND."""

    code = "not_found"


class MissingDataError(CoviewError):
    """The question is valid, but the data cannot answer it. Over gRPC: FAILED_PRECONDITION."""

    code = "missing_data"


class UnavailableError(CoviewError):
    """A store cannot be reached or trusted just now. Over gRPC: UNAVAILABLE."""


class OverloadedError(CoviewError):
    """More is asked than can be served in time. Over gRPC: RESOURCE_EXHAUSTED."""

    code = "overloaded"


class CorruptReleaseError(CoviewError):
    """An export or snapshot is damaged, incomplete, or of a format that is too new."""
