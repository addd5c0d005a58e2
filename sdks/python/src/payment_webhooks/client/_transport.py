"""One call to the API: its key, time-out, retries and errors."""

import io
import ipaddress
import os
import random
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self
from urllib.parse import parse_qs, quote, urlsplit

import requests
from urllib3.exceptions import ConnectTimeoutError

from payment_webhooks.client import _json, errors

KEY_VARIABLE = "PAYMENT_WEBHOOKS_KEY"
URL_VARIABLE = "PAYMENT_WEBHOOKS_URL"
HTTP_VARIABLE = "PAYMENT_WEBHOOKS_ALLOW_HTTP"
FIRST_WAIT_SECONDS = 0.5
# A longer Retry-After goes to the caller, who may have better things to do than sleep.
LONGEST_WAIT_SECONDS = 10


class Transport:
    """`key` and `url` default to PAYMENT_WEBHOOKS_KEY and PAYMENT_WEBHOOKS_URL.

    `timeout` is the seconds to wait for a connection, and for each read. Use one client per thread.
    """

    _prefix: ClassVar[str]
    # Set on a merchant's client that a platform key is behind.
    _merchant_id = ""

    def __init__(
        self,
        key: str | None = None,
        url: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 3,
        allow_http: bool = False,
        session: requests.Session | None = None,
    ) -> None:
        self._key = read_key(key)
        self.url = _read_url(url, allow_http or os.environ.get(HTTP_VARIABLE) in ("true", "1"))
        self.timeout, self.retries = timeout, retries
        self._session = session or requests.Session()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._session.close()

    def _get(self, path: str, **query: object) -> Any:
        return self._call("GET", path, query=query)

    def _list(self, path: str, **query: object) -> Iterator[Any]:
        while True:
            page = self._get(path, **query)
            yield from page["results"]
            if not page["next"]:
                return
            # Only the cursor is taken, so that the key goes nowhere but to our own URL.
            [query["cursor"]] = parse_qs(urlsplit(page["next"]).query)["cursor"]

    def _call(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        return _json.loads(self._text(method, self._prefix + path, body, **options) or "null")

    def _text(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
    ) -> str:
        return self._answer(method, path, body, query=query).content.decode()

    def _answer(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        stream: bool = False,
    ) -> requests.Response:
        headers: dict[str, str | bytes] = {"Content-Type": "application/json"}
        if self._merchant_id:
            headers["Merchant-Id"] = self._merchant_id.encode()
        if method == "POST":
            # Every try has the same key, so the service acts once however many reach it.
            headers["Idempotency-Key"] = str(uuid.uuid4())
        request = requests.Request(
            method,
            self.url + path,
            params={name: _json.text_of(value) for name, value in given(**query or {}).items()},
            data=None if body is None else _json.dumps(body).encode(),
            headers=headers,
            auth=self._authorize,  # As a plain header, an entry in ~/.netrc would replace it.
        )
        tries, maybe_done = 0, False
        while True:
            try:
                return self._send(request, stream)
            except errors.NotFoundError:
                if method == "DELETE" and maybe_done:
                    return _no_content()
                raise
            except errors.RateLimitedError as error:
                if not self._wait(tries, error.retry_after):
                    raise
            except errors.ServerError as error:
                maybe_done = True
                if not self._wait(tries, error.retry_after):
                    raise
            except errors.UnreachableError as error:
                error.maybe_done = maybe_done = maybe_done or error.maybe_done
                if not self._wait(tries, None):
                    raise
            tries += 1

    def _wait(self, tries: int, asked: int | None) -> bool:
        if tries >= self.retries or (asked or 0) > LONGEST_WAIT_SECONDS:
            return False
        backoff = min(FIRST_WAIT_SECONDS * 2**tries, LONGEST_WAIT_SECONDS)
        time.sleep(max(asked or 0, backoff * random.uniform(0.5, 1)))  # noqa: S311
        return True

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def _send(self, request: requests.Request, stream: bool) -> requests.Response:
        prepared = self._session.prepare_request(request)
        settings = self._session.merge_environment_settings(prepared.url, {}, stream, None, None)
        try:
            response = self._session.send(
                prepared, timeout=self.timeout, allow_redirects=False, **settings
            )
        except requests.RequestException as error:
            # urllib3 files a refused connection and an unknown name under this class too.
            unsent = isinstance(getattr(error.args[0], "reason", None), ConnectTimeoutError)
            message = f"No answer from {self.url}: {root_cause(error)}."
            raise errors.UnreachableError(message, maybe_done=not unsent) from error
        media_type = response.headers.get("Content-Type", "")
        is_ours = "json" in media_type or media_type.startswith("text/csv")
        if response.status_code == 204 or (response.status_code // 100 == 2 and is_ours):
            return response
        raise self._refusal(response)

    def _refusal(self, response: requests.Response) -> errors.ApiError:
        status, wait = response.status_code, response.headers.get("Retry-After", "")
        try:
            problem = response.json()
            detail, field = str(problem["detail"]), problem.get("field")
        except (ValueError, KeyError, TypeError):
            field = None
            detail = f"{self.url} answered {status}, but not as the service does. Check the URL."
        return errors.for_status(status)(
            detail, status, field, int(wait) if wait.isdecimal() else None
        )


def _no_content() -> requests.Response:
    response = requests.Response()
    response.status_code, response.raw = 204, io.BytesIO()
    return response


def given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def segment(id: object) -> str:
    """An id as one part of a path. An empty one, or dots, would name another route."""
    text = str(id).strip()
    if not text.strip(".") or "/" in text:
        raise ValueError(f"{text!r} is not an id.")
    return quote(text, safe="")


def root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def read_key(key: str | None = None) -> str:
    key = (os.environ.get(KEY_VARIABLE, "") if key is None else key).strip().strip("\"'")
    key = key.removeprefix("Bearer ")
    if not key:
        raise errors.ConfigurationError(f"There is no API key. Set {KEY_VARIABLE} to yours.")
    if key.startswith("whsec_"):
        raise errors.ConfigurationError(
            "The API key is a signing secret. Use the key that starts with whmk_ or whpk_."
        )
    if not re.fullmatch(r"[!-~]+", key):
        raise errors.ConfigurationError("The API key has a stray character. Copy it again.")
    return key


def _read_url(url: str | None, allow_http: bool) -> str:
    url = (os.environ.get(URL_VARIABLE, "") if url is None else url).strip()
    try:
        parts = urlsplit(requests.Request("GET", url).prepare().url or "")
    except (requests.RequestException, ValueError):
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or parts.username or parts.query:
        raise errors.ConfigurationError(
            f"Set {URL_VARIABLE} to the service's address, such as https://webhooks.example.com."
        )
    if parts.scheme == "http" and not (allow_http or _is_loopback(parts.hostname or "")):
        raise errors.ConfigurationError(
            f"http would show the API key to the network. Use https, or set {HTTP_VARIABLE}=true."
        )
    # People copy the address from the reference page, or from a curl command.
    path = re.sub(r"/(docs|v1(/platform|/merchants/webhooks)?)$", "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc}{path}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
