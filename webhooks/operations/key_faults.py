"""Dispatchers' word that they cannot open secrets, kept where every process can read it."""

import time
from datetime import timedelta

from django.db.models import Q
from django.db.models.functions import Now

from webhooks.models import KeyFault
from webhooks.operations import heartbeats

# Several reports' worth. After that, its dispatcher has gone.
BELIEVED_FOR = timedelta(seconds=30)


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
            KeyFault.objects.exclude(_believed()).delete()
            KeyFault(process, reason, Now()).save()
        else:
            KeyFault.objects.filter(process=process).delete()
        self._reported, self._repeat_at = reason, time.monotonic() + heartbeats.PULSE_SECONDS


def current() -> list[KeyFault]:
    return list(KeyFault.objects.filter(_believed()).order_by("process"))


def _believed() -> Q:
    return Q(seen_at__range=(Now() - BELIEVED_FOR, Now() + heartbeats.MOST_AHEAD))
