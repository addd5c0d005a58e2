"""A merchant's server on loopback that logs what it gets and answers from a script."""

import contextlib
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from typing import Any

import trustme

from testbed.answers import Answer, Reply
from testbed.request import Request, read_request
from testbed.throwaway import Throwaway
from testbed.waiting import wait_until

# A status code, a reply, or a function that picks either.
Step = int | Reply | Callable[[Request], int | Reply]


class Receiver(Throwaway):
    """One thread per connection, with keep-alive. Answers 200 until it is given a script.

    With no `certificate` it speaks plain HTTP. `virtual_hosts` picks a certificate by SNI, and
    `client_ca` demands a client certificate from that issuer.
    """

    def __init__(
        self,
        certificate: trustme.LeafCert | None,
        *,
        tls12_only: bool = False,
        tls12_ciphers: str = "",
        virtual_hosts: Mapping[str, trustme.LeafCert] | None = None,
        client_ca: trustme.CA | None = None,
        address: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        super().__init__()
        self.address, self.port = address, port
        self.requests: list[Request] = []
        self.connections = 0  # accepted, whether or not the handshake succeeded
        self._tls = _context(certificate, tls12_only, client_ca) if certificate else None
        self._virtual_hosts = {
            name: _context(leaf, tls12_only, client_ca)
            for name, leaf in (virtual_hosts or {}).items()
        }
        if self._tls:
            self._tls.sni_callback = self._pick_host
            if tls12_ciphers:
                self._tls.set_ciphers(tls12_ciphers)
        self._scripts: dict[str | None, list[Step]] = {None: [200]}
        self._peers: set[socket.socket] = set()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread_state = threading.local()

    def url(self, path: str = "/webhooks", host: str | None = None) -> str:
        return f"{'https' if self._tls else 'http'}://{host or self.address}:{self.port}{path}"

    def answer(self, first: Step, *later: Step, path: str | None = None) -> None:
        """Answer requests, or those for `path`, with these steps in turn. The last repeats."""
        with self._lock:
            self._scripts[path] = [first, *later]

    def received(self, path: str | None = None) -> list[Request]:
        with self._lock:
            return [request for request in self.requests if path in (None, request.path)]

    def wait_for(self, count: int, path: str | None = None, timeout: float = 30) -> list[Request]:
        """Return the requests so far, once there are at least `count`."""
        wait_until(
            lambda: len(self.received(path)) >= count,
            f"{count} requests at {self.url(path or '')}",
            timeout=timeout,
            explain=lambda: f"Got {len(self.received(path))} on {self.connections} connections.",
        )
        return self.received(path)

    @property
    def open_connections(self) -> int:
        return len(self._peers)

    def enable_tls13(self) -> None:
        if self._tls:
            self._tls.maximum_version = ssl.TLSVersion.TLSv1_3

    def drop_connections(self) -> None:
        """Close every open connection, as a server does with idle ones."""
        with self._lock:
            for peer in self._peers:
                with contextlib.suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)

    def _open(self) -> None:
        listener = socket.create_server((self.address, self.port), backlog=1024)
        self._cleanup.enter_context(listener)
        self.port = listener.getsockname()[1]
        acceptor = threading.Thread(target=self._accept, args=[listener], daemon=True)
        acceptor.start()
        self._cleanup.callback(self.drop_connections)
        self._cleanup.callback(acceptor.join)
        self._cleanup.callback(self._stop_accepting, listener)

    def _stop_accepting(self, listener: socket.socket) -> None:
        self._closing.set()
        socket.create_connection(listener.getsockname(), timeout=5).close()  # wakes `accept`

    def _accept(self, listener: socket.socket) -> None:
        while True:
            peer, _ = listener.accept()
            if self._closing.is_set():
                peer.close()
                return
            with self._lock:
                self.connections += 1
                self._peers.add(peer)
            threading.Thread(target=self._serve, args=[peer, self.connections], daemon=True).start()

    def _serve(self, peer: socket.socket, number: int) -> None:
        # A refused handshake or a client that hangs up is an ordinary end of a connection.
        with contextlib.suppress(OSError):
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # TLS takes over the socket that it wraps; `drop_connections` needs the original.
            with self._secure(peer.dup()) as channel, channel.makefile("rb") as stream:
                about = self._describe(channel)
                while request := read_request(stream, connection=number, **about):
                    if not self._reply_to(request).send(channel, self._closing):
                        break
        with self._lock:
            self._peers.discard(peer)
            peer.close()

    def _secure(self, peer: socket.socket) -> socket.socket:
        return self._tls.wrap_socket(peer, server_side=True) if self._tls else peer

    def _pick_host(self, peer: Any, name: str | None, _: object) -> None:
        self._thread_state.server_name = name
        if name in self._virtual_hosts:
            peer.context = self._virtual_hosts[name]

    def _describe(self, channel: socket.socket) -> dict[str, Any]:
        tls = channel if isinstance(channel, ssl.SSLSocket) else None
        return {
            "server_name": getattr(self._thread_state, "server_name", None),
            "tls_version": tls and tls.version(),
            "tls_resumed": bool(tls and tls.session_reused),
            "client_certificate": tls and tls.getpeercert(binary_form=True),
        }

    def _reply_to(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            script = self._scripts.get(request.path, self._scripts[None])
            step = script.pop(0) if len(script) > 1 else script[0]
        reply = step(request) if callable(step) else step
        return Answer(reply) if isinstance(reply, int) else reply


def _context(
    certificate: trustme.LeafCert, tls12_only: bool, client_ca: trustme.CA | None
) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    if tls12_only:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    if client_ca:
        client_ca.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return context
