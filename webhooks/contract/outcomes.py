"""How an attempt ended, and what that means for its delivery."""

from enum import StrEnum
from http import HTTPStatus

ATTEMPT_SECONDS = 5.0
FINAL_STATUSES = frozenset({401, 404, 410})
# In a redirect's error, the answer's `Location` follows this. Stored errors hold these very words.
BEFORE_LOCATION = " It points to "


class Outcome(StrEnum):
    DELIVERED = "delivered"
    REDIRECT = "redirect"
    CLIENT_ERROR = "client_error"
    SERVER_ERROR = "server_error"
    TIMEOUT = "timeout"
    DNS = "dns"
    CONNECTION = "connection"
    TLS = "tls"
    BLOCKED_ADDRESS = "blocked_address"
    # The endpoint's OAuth2 server answered, but gave no token.
    NO_TOKEN = "no_token"  # noqa: S105
    # Our own fault. It is never stored, uses up no attempt and counts against no endpoint.
    INTERRUPTED = "interrupted"


# The outcomes of requests to which the endpoint sent a status.
ANSWERED = (Outcome.DELIVERED, Outcome.REDIRECT, Outcome.CLIENT_ERROR, Outcome.SERVER_ERROR)

_BY_CLASS = {2: Outcome.DELIVERED, 3: Outcome.REDIRECT, 4: Outcome.CLIENT_ERROR}


def of_status(status: int) -> Outcome:
    return _BY_CLASS.get(status // 100, Outcome.SERVER_ERROR)


_ADVICE = {
    400: "If your signature check refused it, check the secret, and verify the raw body.",
    401: "A 401 ends the retries. Exempt this route from login, and answer a bad signature with "
    "400.",
    403: "A firewall, bot filter or CSRF check may be in the way. Exempt this route from it.",
    404: "A 404 ends the retries. Check the URL's path.",
    405: "The route must accept POST.",
    410: "A 410 ends the retries. If the route is gone for good, delete the endpoint.",
    413: "Raise your server's limit on request size above 256 KiB.",
    429: "Lower this endpoint's rate_limit if we send faster than you can take.",
}


def explain_status(status: int, location: str | None) -> str:
    """What a merchant should do about an answer that was not 2xx."""
    try:
        answer = f"The endpoint answered {status} {HTTPStatus(status).phrase}."
    except ValueError:
        answer = f"The endpoint answered {status}."
    if of_status(status) is Outcome.REDIRECT:
        target = f"{BEFORE_LOCATION}{location[:500]}" if location else ""
        return f"{answer} Redirects are never followed, so register the final URL.{target}"
    advice = _ADVICE.get(status, "Look in your server's log for this request; only 2xx counts.")
    return f"{answer} {advice}"


def without_location(error: str | None) -> str | None:
    """For emails and logs, since a `Location` can repeat a URL's query or a payer's data."""
    return error and error.partition(BEFORE_LOCATION)[0]
