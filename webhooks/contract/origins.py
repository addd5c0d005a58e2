"""The origins of the platform's own pages, to which we send browsers and not webhooks."""

import re
from urllib.parse import urlsplit

import idna

# Browsers treat these as secure without TLS, which is how a dashboard is developed.
_THIS_MACHINE = re.compile(r"(.+\.)?localhost|127(\.\d+){3}")
_DEFAULT_PORTS = {"https": 443, "http": 80}


def of(url: str) -> str:
    """The URL's origin as a browser writes it, or `ValueError` with the reason."""
    # A browser reads a backslash as a slash, and so may find another host than Python does.
    if re.search(r"[\s\\]", url) or not url.isprintable():
        raise ValueError("it must have no space, backslash or control character")
    parts = urlsplit(url)
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname:
        raise ValueError("it must start with https://, as in https://dashboard.example.com")
    if "@" in parts.netloc:
        raise ValueError("it must not hold a login")
    try:
        host = idna.encode(parts.hostname, uts46=True).decode()
    except idna.IDNAError:
        raise ValueError("it must name one host, with no wildcard") from None
    if parts.scheme == "http" and not _THIS_MACHINE.fullmatch(host):
        raise ValueError("it must start with https://, unless its host is localhost")
    port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
    return f"{parts.scheme}://{host}{port}"
