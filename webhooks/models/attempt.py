from django.db import models
from django.db.models import Q

from webhooks.contract import outcomes
from webhooks.contract.outcomes import Outcome
from webhooks.models.days import day_field
from webhooks.models.delivery import Delivery
from webhooks.models.encrypted import EncryptedBytes, EncryptedText, unopened
from webhooks.models.endpoint import Endpoint
from webhooks.models.references import unchecked

_UNDELIVERED = ~Q(outcome=Outcome.DELIVERED.value)
# The attempts that count against their endpoints.
FAILED = _UNDELIVERED & Q(refunded=False)
# What its encrypted values are bound to.
_ROW = ("delivery_id", "number")


class Attempt(models.Model):
    """One request and its answer. The request's body is the event's.

    A first attempt that succeeded has no row: it is kept in `Delivery.first_success`. To get all of
    a delivery's attempts, use `webhooks.history.lookups.attempts_of`.
    """

    # No constraint: it is written only by a transaction that has just updated its delivery.
    delivery = models.ForeignKey(
        Delivery, models.CASCADE, related_name="attempts", db_index=False, db_constraint=False
    )
    endpoint = unchecked(Endpoint, "attempts")
    event_id = models.UUIDField(null=True, help_text="Lets failed events be counted with no join.")
    number = models.PositiveIntegerField()
    probe = models.BooleanField(
        db_default=False, help_text="Sent during a pause, so it used up none of the attempts."
    )
    refunded = models.BooleanField(
        default=False,
        db_default=False,
        help_text="It failed in an outage of ours, so it counts toward nothing.",
    )
    outcome = models.CharField(max_length=16)
    status_code = models.PositiveSmallIntegerField(null=True)
    error = EncryptedText(null=True, after=outcomes.BEFORE_LOCATION, bound_to=_ROW)
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField()
    # The length of each phase; null if it was not finished. A reused connection takes 0.
    dns_ms = models.FloatField(null=True)
    connect_ms = models.FloatField(null=True)
    tls_ms = models.FloatField(null=True)
    first_byte_ms = models.FloatField(null=True)
    url = EncryptedText("URL", after="?", bound_to=_ROW)
    request_headers = EncryptedText(bound_to=_ROW)
    # Bytes, because a receiver can answer with anything at all.
    response_headers = EncryptedBytes(bound_to=_ROW)
    response_body = EncryptedBytes(bound_to=_ROW)
    day = day_field()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["delivery", "number"], name="attempt_number"),
        )
        indexes = (
            # The suspension rule, and an endpoint's latest errors.
            models.Index(
                fields=["endpoint", "finished_at"], condition=_UNDELIVERED, name="attempt_failures"
            ),
            # The failed attempts behind the front page's figures.
            models.Index(fields=["finished_at"], condition=_UNDELIVERED, name="attempt_failed_at"),
        )

    def __str__(self) -> str:
        return f"attempt {self.number}"

    @property
    def ok(self) -> bool:
        return self.outcome == Outcome.DELIVERED

    @property
    def readable_error(self) -> str | None:
        """Its error without a redirect's `Location`. It needs no key, and quotes no answer."""
        return outcomes.without_location(unopened(self, "error"))

    @property
    def duration_ms(self) -> int:
        return round((self.finished_at - self.started_at).total_seconds() * 1000)

    @property
    def sent_headers(self) -> dict[str, str]:
        return _by_name(self.request_headers)

    @property
    def received_headers(self) -> dict[str, str]:
        return _by_name(_as_text(self.response_headers))

    @property
    def response_excerpt(self) -> str:
        return _as_text(self.response_body)


def _as_text(raw: bytes | memoryview) -> str:
    return bytes(raw).decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")


def _by_name(lines: str) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in filter(None, lines.split("\n")):
        name, _, value = (part.strip() for part in line.partition(":"))
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
