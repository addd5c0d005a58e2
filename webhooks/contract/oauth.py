"""OAuth2 client credentials (RFC 6749, section 4.4): the request for a token, and its answer."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlencode

import msgspec

from webhooks.contract.message import ACCEPT

PLACES = ("header", "body")
MAX_SECRET = 2048
# For a token whose answer gives no lifetime. If it ends sooner, a 401 gets a new one.
USUAL_SECONDS = 3600.0
LONGEST_SECONDS = 86400.0
# A token is replaced before it ends, so that it does not end on its way to the endpoint.
USED_SHARE = 0.9
# The values of `token_type` that mean a bearer token, in lower case. The second is Apigee's.
_BEARER_TYPES = ("bearer", "bearertoken")


@dataclass(frozen=True)
class Client:
    token_url: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str = ""
    audience: str = ""
    # The API that the token is for, as in RFC 8707.
    resource: str = ""
    credentials_in: str = "header"

    @property
    def secret_headers(self) -> dict[str, str]:
        if self.credentials_in != "header":
            return {}
        pair = f"{quote_plus(self.client_id)}:{quote_plus(self.client_secret)}"
        return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}

    @property
    def request(self) -> "TokenRequest":
        form = {
            "grant_type": "client_credentials",
            "scope": self.scope,
            "audience": self.audience,
            "resource": self.resource,
        }
        if self.credentials_in == "body":
            form |= {"client_id": self.client_id, "client_secret": self.client_secret}
        return TokenRequest(urlencode({name: v for name, v in form.items() if v}).encode())


@dataclass(frozen=True)
class TokenRequest:
    """What the sender is given in place of a `Message`."""

    body: bytes = field(repr=False)
    event_id: str = ""

    def headers(self, *signing: object, user_agent: str, url: str) -> list[str]:
        return [
            "Content-Type: application/x-www-form-urlencoded",
            f"User-Agent: {user_agent}",
            ACCEPT,
            # The next token is minutes away, and an idle connection would hold a descriptor.
            "Connection: close",
        ]


class Token(msgspec.Struct):
    access_token: str
    token_type: str | None = None
    expires_in: float | None = None

    @property
    def seconds_of_use(self) -> float:
        return min(self.expires_in or USUAL_SECONDS, LONGEST_SECONDS) * USED_SHARE


class _Error(msgspec.Struct):
    error: str


def read_token(body: bytes) -> Token | None:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        # Not strict, since some servers give `expires_in` as text.
        token = msgspec.json.decode(body, type=Token, strict=False)
        bearer = not token.token_type or token.token_type.lower() in _BEARER_TYPES
        if bearer and re.fullmatch(r"[!-~]+", token.access_token):
            return token
    return None


def explain(status: int, body: bytes) -> str:
    """Only a standard error code is quoted, since the rest of an answer may repeat the secret."""
    if 200 <= status < 300:
        return f"The token URL answered {status}, but with no bearer access_token."
    code = ""
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        error = msgspec.json.decode(body, type=_Error).error
        known = re.fullmatch(r"(invalid|unauthorized|unsupported)_[a-z_]{1,12}", error)
        code = f" ({error})" if known else ""
    return f"The token URL answered {status}{code}. Check the endpoint's OAuth2 settings."
