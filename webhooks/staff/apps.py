from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import post_save


class StaffConfig(AppConfig):
    name = "webhooks.staff"

    def ready(self) -> None:
        from webhooks.staff import checks, sessions  # noqa: F401, PLC0415 - needs the models loaded

        post_save.connect(sessions.end_if_deactivated, sender=settings.AUTH_USER_MODEL)
