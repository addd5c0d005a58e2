from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class DeskConfig(AppConfig):
    name = "webhooks.admin"
    label = "desk"
    verbose_name = "Support desk"

    def ready(self) -> None:
        post_migrate.connect(_install_groups, sender=self)


def _install_groups(**signal: Any) -> None:
    from webhooks.admin import groups  # noqa: PLC0415 - needs the models loaded

    groups.install()
