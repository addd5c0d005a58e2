"""The job that runs every five minutes.

It deletes or merges everything that ages, apart from events and the audit log, which is kept for
ever. It also warns merchants of trouble that builds up slowly.
"""

from django.contrib.sessions.models import Session
from django.utils import timezone

from webhooks.contract.clocks import deadline_check
from webhooks.endpoints import sunsets
from webhooks.health import endpoint_notices
from webhooks.history import held_expiry, replay, replay_marks
from webhooks.history.retention import delete_in_steps
from webhooks.http import stored_answers
from webhooks.models import AttemptCount, FeedSample, Notice, RejectedPublish
from webhooks.reporting import counters, heartbeats
from webhooks.staff import kept_forms
from webhooks.staff.models import StaffSession
from webhooks.support import leaving


def tidy() -> None:
    endpoint_notices.report_failing()
    endpoint_notices.report_backlogs()
    held_expiry.warn()
    held_expiry.expire(deadline_check())
    counters.coarsen(deadline_check())
    replay_marks.backfill(deadline_check())
    heartbeats.forget_departed()
    stored_answers.erase_expired()
    leaving.resume_erasures()
    cutoff = replay.window_start()
    sent = Notice.objects.filter(sent_at__lt=cutoff)
    for rows in (
        AttemptCount.objects.filter(period__lt=cutoff),
        FeedSample.objects.filter(accepted_at__lt=cutoff),
        RejectedPublish.objects.settled().filter(created_at__lt=cutoff),
        # These two kinds of warning stay, because their rows keep them from being sent twice.
        sent.exclude(key__startswith=held_expiry.WARNING).exclude(key__startswith=sunsets.WARNING),
        StaffSession.objects.filter(expire_date__lt=timezone.now()),
        # Earlier releases kept staff's sessions here.
        Session.objects.filter(expire_date__lt=timezone.now()),
        kept_forms.expired(),
    ):
        delete_in_steps(rows)
