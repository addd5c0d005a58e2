"""The portal's URLs, which say whose pages they are.

One browser can be signed in to several merchants, a tab each. So every link and form on a page
leads to /portal/HANDLE/…, and is answered with that merchant's session or with none. A URL with no
handle, such as /portal/ itself, gets the browser's newest session.
"""

import hashlib

from django.urls import reverse
from django.urls.converters import StringConverter


class HandleConverter(StringConverter):
    regex = "[0-9a-f]{16}"


def handle_of(merchant_id: str) -> str:
    """It grants nothing. It stands in for the id, which may be long or private."""
    return hashlib.sha256(merchant_id.encode()).hexdigest()[:16]


def url(handle: str | None, name: str, *ids: object) -> str:
    if handle is None:
        return reverse(f"portal:{name}", args=ids)
    return reverse(f"merchant-portal:{name}", args=(handle, *ids))
