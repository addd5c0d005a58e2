from collections.abc import Sequence
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import post_migrate


class WebhooksConfig(AppConfig):
    name = "webhooks"

    def ready(self) -> None:
        from webhooks.operations import celery_signals, checks  # noqa: F401, PLC0415

        post_migrate.connect(_install, sender=self)
        if settings.WEBHOOKS_TRACING:
            from webhooks.reporting import tracing  # noqa: PLC0415 - the library is large

            tracing.check_variables()
        if settings.WEBHOOKS_EMAIL_TEMPLATES:
            from webhooks.messaging import email_templates  # noqa: PLC0415 - needs the models

            email_templates.log_faults(settings.WEBHOOKS_EMAIL_TEMPLATES)


def _install(plan: Sequence[tuple[object, bool]] = (), **signal: Any) -> None:
    # After going back to an earlier migration, the tables no longer fit the models.
    if any(backwards for _, backwards in plan):
        return
    from webhooks.catalogue import shipped_types  # noqa: PLC0415 - needs the models loaded
    from webhooks.endpoints import profiles  # noqa: PLC0415 - needs the models loaded
    from webhooks.history import retention  # noqa: PLC0415 - needs the models loaded
    from webhooks.operations import beat_jobs  # noqa: PLC0415 - needs the models loaded

    shipped_types.install()
    profiles.install()
    beat_jobs.install()
    retention.make_partitions()
