"""Why a use case said no. Each entry point turns these into its own kind of answer."""


class Refusal(Exception):
    def __init__(self, reason: str, field: str = "") -> None:
        super().__init__(reason, field)
        self.reason = reason
        self.field = field

    def __str__(self) -> str:
        return f"{self.field}: {self.reason}" if self.field else self.reason

    def within(self, parent: str) -> "Refusal":
        return type(self)(self.reason, f"{parent}.{self.field}" if self.field else parent)


class Invalid(Refusal):
    """The input is wrong."""


class TooLarge(Refusal):
    """The input is past a stated limit."""


class NotFound(Refusal):
    """There is no such record, or it is another merchant's."""


class Conflict(Refusal):
    """The input is fine, but the record's state does not allow it."""


class Erased(Conflict):
    """It repeats an event that has been erased, so nothing of it may be kept."""


class Gone(Refusal):
    """What was asked for is older than we keep."""


class Busy(Refusal):
    """Too much of this is already under way; the same call will work shortly."""


class Overloaded(Refusal):
    """The service has more work than it can take. The same call will work shortly."""


class Unauthorized(Refusal):
    """The caller's key is unknown, has expired or has been revoked."""


class Forbidden(Refusal):
    """The caller is known, but may not do this."""
