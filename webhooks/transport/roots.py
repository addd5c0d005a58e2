"""The certificate authorities that we trust, joined into the one file that libcurl wants.

libcurl parses a file once. It would parse certificates in memory at every handshake, which costs
six times as much as the handshake.
"""

import tempfile
from functools import cache
from pathlib import Path
from typing import IO

import certifi


def path(extra_bundle: str) -> str:
    return _joined(extra_bundle).name if extra_bundle else certifi.where()


@cache
def _joined(extra_bundle: str) -> IO[bytes]:
    file = tempfile.NamedTemporaryFile(prefix="webhook-roots-", suffix=".pem")  # noqa: SIM115
    file.write(Path(certifi.where()).read_bytes() + b"\n" + Path(extra_bundle).read_bytes())
    file.flush()
    return file
