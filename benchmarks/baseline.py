"""The obvious design, to measure against: a Celery task, the ORM and `requests` per delivery.

It signs and records as the service does, and has no limits, health, roll-ups or address guard.
"""

import os
import time

import django
import requests
from celery import Celery
from django.db import transaction
from django.utils import timezone
from requests.adapters import HTTPAdapter

from benchmarks.options import PORTS

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
django.setup()

from webhooks.contract import outcomes  # noqa: E402
from webhooks.contract.message import Message  # noqa: E402
from webhooks.keys import signing  # noqa: E402
from webhooks.models import Attempt, Delivery  # noqa: E402

app = Celery(broker=os.environ["REDIS_URL"])
app.conf.update(
    task_acks_late=True,
    # Or Celery would reconnect to the database for every task.
    CELERY_DB_REUSE_MAX=10**9,
)

session = requests.Session()
session.trust_env = False
session.verify = os.environ["WEBHOOKS_CA_BUNDLE"]
session.mount("https://", HTTPAdapter(pool_connections=PORTS))


@app.task(name="baseline.deliver")
def deliver(delivery_id: str, day: str) -> None:
    # Naming the partitions spares it a cost that the obvious design, with plain tables, has not.
    own = Delivery.objects.filter(id=delivery_id, status=Delivery.Status.PENDING)
    delivery = own.select_related("event", "endpoint").get(event__day=day)
    event, endpoint = delivery.event, delivery.endpoint
    message = Message(str(event.id), event.type, event.version, bytes(event.body))
    headers = message.headers(signing.keys_of(endpoint), time.time())
    started_at = timezone.now()
    response = session.post(
        endpoint.url,
        data=message.body,
        headers=dict(line.split(": ", 1) for line in headers),
        timeout=outcomes.ATTEMPT_SECONDS,
        allow_redirects=False,
    )
    response.raise_for_status()
    finished_at = timezone.now()
    with transaction.atomic():
        Attempt.objects.create(
            delivery=delivery,
            endpoint=endpoint,
            day=delivery.day,
            number=1,
            outcome=outcomes.of_status(response.status_code),
            status_code=response.status_code,
            started_at=started_at,
            finished_at=finished_at,
            url=endpoint.url,
            request_headers="\n".join(headers),
            response_headers="\n".join(map(": ".join, response.headers.items())).encode(),
            response_body=response.content,
        )
        own.update(
            status=Delivery.Status.DELIVERED,
            due_at=None,
            attempt_count=1,
            settled_at=finished_at,
        )
