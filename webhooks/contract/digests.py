"""What stands in for an erased id, so that a repeat of that id is still recognised."""

import hashlib
import re

_DIGEST = re.compile(r"erased:[0-9a-f]{64}")


def of(id: str) -> str:
    """A blank or a digest is returned as it is, so that erasing twice changes nothing."""
    if not id or _DIGEST.fullmatch(id):
        return id
    return f"erased:{hashlib.sha256(id.encode()).hexdigest()}"
