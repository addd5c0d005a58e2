"""Dispatchers' reports that they cannot open secrets, stored so that every process sees them."""

import time
from datetime import timedelta

from django.db.models import Q
from django.db.models.functions import Now

from webhooks.models import KeyFault
from webhooks.reporting import heartbeats

# A dispatcher repeats its report every few seconds. An older one comes from a dispatcher that has
# stopped.
VALID_FOR = timedelta(seconds=30)


class Reporter:
    def __init__(self) -> None:
        self._reported, self._repeat_at = "", 0.0

    def report(self, reason: str) -> None:
        """Call it as often as you like, with "" while all is well."""
        if not (reason or self._reported):
            return
        if reason and self._reported and time.monotonic() < self._repeat_at:
            return
        process = heartbeats.this_process()
        if reason:
            KeyFault.objects.exclude(_current()).delete()
            KeyFault(process, reason, Now()).save()
        else:
            KeyFault.objects.filter(process=process).delete()
        self._reported, self._repeat_at = reason, time.monotonic() + heartbeats.PULSE_SECONDS


def current() -> list[KeyFault]:
    return list(KeyFault.objects.filter(_current()).order_by("process"))


def _current() -> Q:
    return Q(seen_at__gte=Now() - VALID_FOR)
