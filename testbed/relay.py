"""A TCP relay on loopback that can vanish as a host does, with no reset and no acknowledgement."""

import ctypes
import selectors
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress

from testbed.throwaway import Throwaway

_SO_ATTACH_FILTER, _SO_DETACH_FILTER = 26, 27
# A socket filter of one instruction, which keeps 0 bytes of each packet.
_DROP_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))


class Relay(Throwaway):
    def __init__(self, to_port: int, alter: Callable[[bytes], bytes] = bytes) -> None:
        """`alter` is applied to each piece that passes, in either direction."""
        super().__init__()
        self._to_port, self._alter = to_port, alter
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        self._selector = selectors.DefaultSelector()
        self._clients: set[socket.socket] = set()
        self._vanished: list[socket.socket] = []
        self._lock, self._ending = threading.Lock(), threading.Event()

    def vanish(self) -> None:
        """The server sees its connections close. Clients see nothing at all."""
        with self._lock:
            program = struct.pack("HP", 1, ctypes.addressof(_DROP_ALL))
            for each in (self._listener, *self._clients):
                each.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
            for client in list(self._clients):
                server = self._selector.unregister(client).data
                self._selector.unregister(server)
                server.close()
            self._vanished += self._clients
            self._clients.clear()

    def come_back(self) -> None:
        """New connections work. The old ones stay silent, as if another host had the address."""
        self._listener.setsockopt(socket.SOL_SOCKET, _SO_DETACH_FILTER, 0)

    def _open(self) -> None:
        self._selector.register(self._listener, selectors.EVENT_READ)
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        self._cleanup.callback(self._close_all)
        self._cleanup.callback(thread.join)
        self._cleanup.callback(self._ending.set)

    def _run(self) -> None:
        while not self._ending.is_set():
            for key, _ in self._selector.select(0.1):
                with self._lock:
                    if key.fileobj is self._listener:
                        self._accept()
                    elif self._selector.get_map().get(key.fd) == key:
                        self._pass_on(key.fileobj, key.data)

    def _accept(self) -> None:
        client, _ = self._listener.accept()
        server = socket.create_connection(("127.0.0.1", self._to_port))
        self._clients.add(client)
        for one, other in ((client, server), (server, client)):
            one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(one, selectors.EVENT_READ, other)

    def _pass_on(self, source, target) -> None:
        with suppress(OSError):
            if data := source.recv(65_536):
                target.sendall(self._alter(data))
                return
        for each in (source, target):
            self._selector.unregister(each)
            self._clients.discard(each)
            each.close()

    def _close_all(self) -> None:
        for each in (*self._vanished, *(key.fileobj for key in self._selector.get_map().values())):
            each.close()
        self._selector.close()
