"""A certificate authority that lasts for one run. Only the demo's own processes trust it."""

import ssl
from pathlib import Path

import trustme

from webhooks.demo import HOST


def receiver_context(root_file: Path) -> ssl.SSLContext:
    """Write a new root to `root_file`, and return a TLS 1.3 server context that it certifies."""
    authority = trustme.CA(organization_name="Payment Webhooks demo authority")
    root_file.write_bytes(authority.cert_pem.bytes())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    authority.issue_cert(HOST).configure_cert(context)
    return context
