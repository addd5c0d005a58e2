"""The audit log's entries that record no change: who read a payload, and who was refused."""

from collections.abc import Iterable

from django.conf import settings
from django.http import HttpRequest
from django.utils.encoding import escape_uri_path

from merchants import audit, rate_limits
from merchants.rate_limits import Limit, RateLimited

PAYLOAD_READ = "payload.read"
REFUSED = "access.refused"
REFUSALS_OMITTED = "access.refusals_omitted"
ACTIONS = (PAYLOAD_READ, REFUSED, REFUSALS_OMITTED)

# The log is never pruned, so a client that retries a refused call for ever must not fill it.
REFUSALS = Limit("refusals", 100, 3600, "refusals an hour")
# Past that limit, one entry an hour says that there were more.
_OMISSIONS = Limit("omitted-refusals", 1, 3600, "entry an hour")
# The length of an entry's `target`.
_LONGEST_PATH = 255


def record_read(
    actor: audit.Actor,
    target: object,
    merchant_id: str | None,
    via: str,
    events: Iterable[object] = (),
) -> None:
    """Call this before the payload, request or answer leaves, so that none leaves unrecorded.

    `via` is the page or the API's operation, and `events` are the ids of the events that it shows.
    """
    ids = [str(id) for id in events]
    audit.record(actor, PAYLOAD_READ, target, merchant_id, via=via, events=ids)


def record_refusal(
    actor: audit.Actor, request: HttpRequest, merchant_id: str | None, reason: str
) -> None:
    """Call this outside the refused call's transaction, which is rolled back."""
    path = escape_uri_path(request.path)[:_LONGEST_PATH]
    if _is_within(REFUSALS, actor, merchant_id):
        audit.record(actor, REFUSED, path, merchant_id, method=request.method, reason=reason)
    elif _is_within(_OMISSIONS, actor, merchant_id):
        audit.record(actor, REFUSALS_OMITTED, path, merchant_id, limit=REFUSALS.most)


def _is_within(limit: Limit, actor: audit.Actor, merchant_id: str | None) -> bool:
    try:
        caller = f"{actor.kind}/{merchant_id or ''}/{actor.name}"
        rate_limits.counters(settings.REDIS_URL).spend(caller, limit)
    except RateLimited:
        return False
    return True
