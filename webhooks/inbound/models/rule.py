from collections.abc import Iterable

from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from webhooks.contract import event_filters
from webhooks.contract.refusals import Conflict
from webhooks.inbound.models.provider import Provider
from webhooks.models import EventType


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


@receiver(pre_delete, sender=EventType)
def _keep_published_type(instance: EventType, **signal: object) -> None:
    """The catalogue knows nothing of rules, and a type's last version takes the type along."""
    if EventType.objects.filter(name=instance.name).exclude(id=instance.id).exists():
        return
    if rule := Rule.objects.filter(handler="publish", options__type=instance.name).first():
        raise Conflict(
            f"The inbound rule for {rule} publishes {instance.name}. Change or remove it first."
        )


def closest(rules: Iterable[Rule], event_type: str) -> Rule | None:
    matching = [rule for rule in rules if event_filters.matches([rule.event_type], event_type)]
    return max(matching, key=lambda rule: len(rule.event_type.rstrip("*")), default=None)
