import re
from contextlib import contextmanager

from merchants.models import AuditEntry

PAYLOAD = "marker-payload"
ANSWER = "marker-answer"
ANSWER_HEADER = "marker-header"
LOCATION = "marker-location"
QUERY = "marker-query"
REJECTED = "marker-rejected"
PROVIDERS = "marker-provider"
# Every request has this header, so its name stands for the request.
REQUEST = "X-Webhook-Key-Id"


def markers_in(response):
    text = (b"".join(response) if response.streaming else response.content).decode()
    return set(re.findall(rf"marker-[a-z]+|{REQUEST}", text))


@contextmanager
def recorded():
    """Gives a list, which afterwards has the entries about what was seen meanwhile."""
    entries, last = [], AuditEntry.objects.latest("id").id
    yield entries
    seen = AuditEntry.objects.filter(id__gt=last, action__regex=r"^payload\.read$|\.exported$")
    entries += seen.order_by("id")
