from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "webhooks.portal"

    def ready(self) -> None:
        from webhooks.portal import visits  # noqa: PLC0415 - needs the models loaded
        from webhooks.staff import sessions  # noqa: PLC0415 - needs the models loaded

        sessions.ended.connect(visits.end_those_made_by)
