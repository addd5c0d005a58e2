from collections.abc import Iterable

from django.db import models

from webhooks.contract import event_filters
from webhooks.inbound.models.provider import Provider


class Rule(models.Model):
    """What to do with a provider's events of one type."""

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="rules")
    event_type = models.CharField(
        max_length=255, help_text="A type, a family such as charge.*, or *. The closest rule wins."
    )
    handler = models.CharField(max_length=64)
    options = models.JSONField(default=dict, blank=True)
    once_per = models.CharField(
        max_length=255,
        blank=True,
        help_text="The path to a business object's id, such as data.object.id. "
        "Further events about that object then have no effect.",
    )

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["provider", "event_type"], name="inbound_rule_type"),
        )

    def __str__(self) -> str:
        return f"{self.event_type} from {self.provider}"


def closest(rules: Iterable[Rule], event_type: str) -> Rule | None:
    matching = [rule for rule in rules if event_filters.matches([rule.event_type], event_type)]
    return max(matching, key=lambda rule: len(rule.event_type.rstrip("*")), default=None)
