"""What an endpoint can ask for beyond the plain request, and keeping its secrets out of the log."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from webhooks.contract.certificates import Identity
from webhooks.contract.tokens import Bearer

MASK = "********"
# A shorter value, such as "1", is found all over an answer by chance. Masking it there would garble
# the answer and give the value away, so it is masked only where it follows its header's name.
SHORTEST_MASKED_ANYWHERE = 8


@dataclass(frozen=True, slots=True)
class Extras:
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    bearer: Bearer | None = None
    identity: Identity | None = None
    trusted_root: str = ""

    def secret_headers(self, event_id: str, body: bytes, now: float) -> Mapping[str, str]:
        if self.bearer is None:
            return self.headers
        return {**self.headers, "Authorization": f"Bearer {self.bearer.token(event_id, body, now)}"}


def masked(answer: bytes, headers: Mapping[str, str]) -> bytes:
    """Error pages often repeat the request's headers, whole or without the `Bearer`."""
    for name, value in headers.items():
        for secret in (value, value.rpartition(" ")[2]):
            if len(secret) >= SHORTEST_MASKED_ANYWHERE:
                answer = answer.replace(secret.encode(), MASK.encode())
        if 0 < len(value) < SHORTEST_MASKED_ANYWHERE:
            answer = _masked_after_name(answer, name, value)
    return answer


def _masked_after_name(answer: bytes, name: str, value: str) -> bytes:
    """Finds `X-Key: value`, `"x-key": ["value"]`, `HTTP_X_KEY=value` and the like."""
    spellings = "[-_]".join(map(re.escape, name.split("-")))
    pattern = rf"((?i:{spellings})\W{{1,16}}){re.escape(value)}"
    return re.sub(pattern.encode(), rb"\1" + MASK.encode(), answer)
