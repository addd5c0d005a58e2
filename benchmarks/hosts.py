"""A host name for each endpoint, which the service looks up with `getaddrinfo` as it would any.

nss_wrapper is preloaded into the service's processes, and answers from a hosts file of our own.
So the machine's files stay as they are, and a look-up has no network's delay.
"""

from collections.abc import Iterable
from pathlib import Path

from testbed import MissingProgramError
from testbed.throwaway import Throwaway

# RFC 2606 reserves `.test`, so these names exist nowhere else.
DOMAIN = "merchants.test"
# Not 127.0.0.1, the database's address: nss_wrapper answers a look-up of an address with one
# result for each of its names.
ADDRESS = "127.0.0.2"


def name_of(endpoint: int) -> str:
    return f"shop-{endpoint}.{DOMAIN}"


class Hosts(Throwaway):
    def add(self, endpoints: Iterable[int]) -> None:
        """Call it only while the service is not running."""
        self._lines += [f"{ADDRESS} {name_of(number)}\n" for number in endpoints]
        self._file.write_text("".join(self._lines))

    def variables(self) -> dict[str, str]:
        return {
            "LD_PRELOAD": self._library,
            "NSS_WRAPPER_HOSTS": str(self._file),
            # The size of its hash table, which is fastest when half empty.
            "NSS_WRAPPER_MAX_HOSTENTS": str(2 * len(self._lines) + 10),
            # It passes a name that is not in the file on to the C library. With no attempts
            # allowed, that sends nothing to a name server.
            "RES_OPTIONS": "attempts:0",
        }

    def _open(self) -> None:
        if not (library := next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None)):
            raise MissingProgramError("nss_wrapper is missing: sudo apt-get install libnss-wrapper")
        self._library = str(library)
        self._file = self._make_folder() / "hosts"
        self._lines = ["127.0.0.1 localhost\n"]
        self.add([])
