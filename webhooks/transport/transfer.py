"""One request at a time on one libcurl handle, which is used again for the next."""

import socket
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

import pycurl

from webhooks.contract import extras, outcomes
from webhooks.contract.addresses import Address
from webhooks.contract.message import ACCEPT, ENVELOPE, Message
from webhooks.contract.outcomes import Outcome
from webhooks.transport import diagnosis
from webhooks.transport.doubts import Connection, Doubts
from webhooks.transport.exchange import Exchange, Request
from webhooks.transport.response import BLANK_LINES, KEPT_BYTES, Response

KEPT_BYTES_OF_SUCCESS = 1024

_ALWAYS: dict[int, Any] = {
    pycurl.SSLVERSION: pycurl.SSLVERSION_TLSv1_3,
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
    pycurl.PROTOCOLS: pycurl.PROTO_HTTPS | pycurl.PROTO_HTTP,
    # The environment neither adds a proxy, which would get round the guard, nor skips ours.
    pycurl.PROXY: "",
    pycurl.NOPROXY: "",
    pycurl.PATH_AS_IS: True,
    pycurl.NOSIGNAL: True,
    # Each request pins its addresses anew, so this drops only those that a name no longer has.
    pycurl.DNS_CACHE_TIMEOUT: 30,
    pycurl.UPLOAD_BUFFERSIZE: 16 * 1024,
}
# The only TLS 1.2 ciphers that we offer: each has forward secrecy and is an AEAD.
_TLS_1_2_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20"
# A header with no value stops libcurl from adding its own.
_NOT_SENT = ["Expect:"]


class Transfer:
    """This wraps `pycurl.Curl` and does not subclass it, which would slow every attribute."""

    request: Request

    def __init__(self, doubts: Doubts) -> None:
        self._doubts = doubts
        self.curl = pycurl.Curl()
        # False once the handle has an option that must not carry over to the next request.
        self.reusable = True
        self._roots = ""
        for option, value in _ALWAYS.items():
            self.curl.setopt(option, value)
        self.curl.unsetopt(pycurl.CAPATH)
        self._response = Response()
        self.curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        self.curl.setopt(pycurl.WRITEFUNCTION, self._response.add_to_body)
        self.curl.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)
        self.curl.setopt(pycurl.PREREQFUNCTION, self._before_sending)
        self._untried: list[Address] = []

    def prepare(
        self, request: Request, pinned: Sequence[Address], started_at: datetime, waited: float
    ) -> None:
        """Sign the request now. `waited` is what its name look-up took from the 5 s."""
        target, message = request.target, request.message
        self.request, self._started_at, self._waited = request, started_at, waited
        now = started_at.timestamp() + waited
        if target.style and isinstance(message, Message):
            message = message.in_style(target.style)
        self._sent = message.headers(
            target.keys,
            now,
            target.media_type,
            target.style,
            user_agent=target.user_agent,
            url=target.url,
        )
        self._secret: Mapping[str, str] = {}
        self._deadline = time.monotonic() + outcomes.ATTEMPT_SECONDS - waited
        self._blocked = self._tunnelling = False
        self._opened_socket = self._was_sent = self._needs_connection = False
        self.opened_connection = False
        self._connection: Connection = ()
        self._delivery = target.url, message.event_id
        self._os_error = 0
        self._response.clear()
        self.curl.setopt(pycurl.URL, target.url)
        if target.roots != self._roots:
            self._roots = target.roots
            self.curl.setopt(pycurl.CAINFO, target.roots)
        lines = self._sent + _NOT_SENT
        if target.style:
            # It holds the event's subject, which must not outlive the event's erasure in the log.
            hidden = ENVELOPE + extras.MASK
            self._sent = [hidden if line.startswith(ENVELOPE) else line for line in self._sent]
        if target.extras:
            self._secret = target.extras.secret_headers(message.event_id, message.body, now)
            if "accept" in map(str.lower, self._secret):
                self._sent.remove(ACCEPT)
                lines.remove(ACCEPT)
            lines += [f"{name}: {value}" for name, value in self._secret.items()]
            self._sent += [f"{name}: {extras.MASK}" for name in self._secret]
            self._set_trust(target.extras)
        self.curl.setopt(pycurl.HTTPHEADER, lines)
        self.curl.setopt(pycurl.POSTFIELDS, message.body)
        self._allow(outcomes.ATTEMPT_SECONDS - waited)
        if target.proxy:
            self._use_proxy(pinned)
        else:
            self._pin(pinned)

    def use_caches(self, caches: pycurl.CurlShare) -> None:
        self.curl.unsetopt(pycurl.SHARE)
        self.curl.setopt(pycurl.SHARE, caches)

    def allow_tls_1_2(self) -> None:
        """A server that has TLS 1.3 is still reached over that."""
        self.reusable = False
        self.curl.setopt(pycurl.SSLVERSION, pycurl.SSLVERSION_TLSv1_2)
        self.curl.setopt(pycurl.SSL_CIPHER_LIST, _TLS_1_2_CIPHERS)
        # A resumed TLS 1.2 session has no fresh key exchange, and so no forward secrecy of its own.
        self.curl.setopt(pycurl.SSL_SESSIONID_CACHE, False)

    def prepare_to_run_again(self) -> bool:
        """After an error, return whether the request should go on over another connection."""
        if self._needs_connection:
            self._needs_connection = self.reusable = False
            self.curl.setopt(pycurl.FRESH_CONNECT, True)
        elif self._untried and self.curl.getinfo(pycurl.HTTP_CONNECTCODE) >= 500:
            self._tunnel_to(self._untried.pop(0))
        else:
            return False
        self._allow(self._deadline - time.monotonic())
        return True

    def _allow(self, seconds: float) -> None:
        self.curl.setopt(pycurl.TIMEOUT_MS, max(1, int(seconds * 1000)))

    def _pin(self, addresses: Sequence[Address]) -> None:
        """Connect only to these addresses, and reuse only a connection that was made for them.

        libcurl reuses a connection for as long as its name matches, whatever the name has come to
        mean. So it connects by an alias that changes with the addresses, while TLS and the `Host`
        header still go by the URL.
        """
        target = self.request.target
        resolve, connect_to = _alias(target.host, target.port, tuple(addresses))
        self.curl.setopt(pycurl.RESOLVE, [resolve])
        self.curl.setopt(pycurl.CONNECT_TO, [connect_to])

    def _set_trust(self, chosen: extras.Extras) -> None:
        # libcurl reuses a connection only for the very same certificate and roots.
        if chosen.identity:
            self.curl.setopt(pycurl.SSLCERT_BLOB, chosen.identity.certificate.encode())
            self.curl.setopt(pycurl.SSLKEY_BLOB, chosen.identity.private_key.encode())
        if chosen.trusted_root:
            self.curl.unsetopt(pycurl.CAINFO)
            self.curl.setopt(pycurl.CAINFO_BLOB, chosen.trusted_root.encode())
        if chosen.identity or chosen.trusted_root:
            self.reusable = False

    def _use_proxy(self, pinned: Sequence[Address]) -> None:
        self.reusable = False
        self.curl.setopt(pycurl.PROXY, self.request.target.proxy)
        self.curl.setopt(pycurl.PROXY_CAINFO, self.request.target.roots)
        self.curl.setopt(pycurl.HTTPPROXYTUNNEL, True)
        first, *self._untried = pinned
        self._tunnel_to(first)

    def _tunnel_to(self, address: Address) -> None:
        """The proxy is given the address that we checked, never a name to look up itself."""
        self.curl.setopt(pycurl.CONNECT_TO, [f"::{_in_url(address)}:"])

    def result(self, code: int, detail: str) -> Exchange:
        target = self.request.target
        exchange = Exchange(
            Outcome.DELIVERED,
            target.url,
            self._started_at,
            datetime.now(UTC),
            request_headers="\n".join(self._sent),
            response_headers=extras.masked(self._response.headers, self._secret),
        )
        self._time_phases(exchange)
        # A status stands even if libcurl refuses the headers after it, and whatever the body does.
        # Only headers that are still arriving when the time is up make it a time-out.
        late = code == pycurl.E_OPERATION_TIMEDOUT and not self._response.headers_ended
        if (status := self._response.final_status) and not late:
            self._judge(exchange, status)
        elif self._blocked:
            exchange.outcome, exchange.error = diagnosis.blocked(target)
        elif target.proxy and (fault := self._fault_at_proxy(code, exchange)):
            exchange.outcome, exchange.error = fault
        else:
            os_error = self._os_error or self.curl.getinfo(pycurl.OS_ERRNO)
            exchange.outcome, exchange.error = diagnosis.of_transfer(
                target, code, detail, os_error, exchange
            )
        del self.request
        return exchange

    def _fault_at_proxy(self, code: int, at: Exchange) -> diagnosis.Diagnosis | None:
        if (status := self.curl.getinfo(pycurl.HTTP_CONNECTCODE)) >= 300:
            return diagnosis.no_tunnel(self.request.target, status)
        # A proxy that is silent after CONNECT may be waiting for the endpoint. The sender's check
        # of the proxy tells whether it is frozen instead.
        waiting = code == pycurl.E_OPERATION_TIMEDOUT and at.connect_ms is not None
        if self._tunnelling and waiting:
            at.connect_ms = None
        elif self._tunnelling or code == pycurl.E_COULDNT_RESOLVE_PROXY:
            return diagnosis.interrupted("The egress proxy could not be reached.")
        return None

    def _judge(self, exchange: Exchange, status: int) -> None:
        exchange.status_code, exchange.outcome = status, outcomes.of_status(status)
        self._doubts.note(status, self._connection, self._delivery)
        body = extras.masked(bytes(self._response.body), self._secret)
        for key in self.request.target.keys:
            # Pages hide what looks like our secrets, but an imported one can look like anything.
            body = body.replace(key.secret.encode(), extras.MASK.encode())
        if not isinstance(self.request.message, Message):
            exchange.response_body = bytes(self._response.body)  # It holds a token.
        elif exchange.outcome is Outcome.DELIVERED:
            exchange.response_body = body[:KEPT_BYTES_OF_SUCCESS]
        else:
            exchange.response_body = body[:KEPT_BYTES]
            exchange.error = outcomes.explain_status(status, exchange.header(b"location"))

    def _time_phases(self, exchange: Exchange) -> None:
        # libcurl gives each moment in seconds from the start, and 0 for one never reached.
        connected = self.curl.getinfo(pycurl.CONNECT_TIME)
        secured = self.curl.getinfo(pycurl.APPCONNECT_TIME)
        first_byte = self.curl.getinfo(pycurl.STARTTRANSFER_TIME)
        reused = not connected and self.curl.getinfo(pycurl.SIZE_UPLOAD_T) > 0
        exchange.dns_ms = self._waited * 1000
        if connected or reused:
            exchange.connect_ms = connected * 1000
        if secured or reused:
            exchange.tls_ms = max(secured - connected, 0) * 1000
        if self._response.status:
            exchange.first_byte_ms = max(first_byte - max(secured, connected), 0) * 1000

    def _on_header(self, line: bytes) -> None:
        if self._tunnelling:  # The proxy's 200 is not the endpoint's.
            self._tunnelling = line not in BLANK_LINES
        else:
            self._response.add_header_line(line)

    def _before_sending(self, *connection: object) -> int:
        """Close a reused connection if it is in doubt, or if the request is being sent again.

        When a reused connection dies with no answer, libcurl sends the request again on each other
        one that it has to that host. It never does so after a new connection, so that is the last.
        """
        self._connection = connection
        in_doubt = self._doubts.take(connection, self._delivery)
        if (in_doubt or self._was_sent) and not self._opened_socket:
            self._needs_connection = True
            return pycurl.PREREQFUNC_ABORT
        self._was_sent, self._opened_socket = True, False
        return pycurl.PREREQFUNC_OK

    def _open_socket(self, purpose: int, peer: Any) -> socket.socket | int:
        """Check the very address that libcurl is about to connect to, as a second defence."""
        self._opened_socket = self.opened_connection = True
        if self.request.target.proxy:
            self._tunnelling = True
        elif not self.request.target.may_connect(ip_address(peer.addr[0])):
            self._blocked = True
            return pycurl.SOCKET_BAD
        try:
            return socket.socket(peer.family, peer.socktype, peer.protocol)
        except OSError as error:
            self._os_error = error.errno or 0
            return pycurl.SOCKET_BAD


@lru_cache(maxsize=16384)
def _alias(host: str, port: int, addresses: tuple[Address, ...]) -> tuple[str, str]:
    listed = list(map(_in_url, addresses))
    alias = f"{hash((host, *sorted(listed))) % 2**64:x}.invalid:{port}"
    # Without the plus sign, libcurl would keep the entry for ever.
    return f"+{alias}:{','.join(listed)}", f"::{alias}"


def _in_url(address: Address) -> str:
    return f"[{address}]" if address.version == 6 else str(address)
