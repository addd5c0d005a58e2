"""The audit log. Use cases write to it in the transaction that makes the change."""

from dataclasses import dataclass
from typing import Any, Self

from django.db.models import Model

from merchants.models import ApiKey, AuditEntry

Kind = AuditEntry.ActorKind


@dataclass(frozen=True)
class Actor:
    kind: str
    name: str

    @classmethod
    def key(cls, key: ApiKey) -> Self:
        return cls(Kind.PLATFORM if key.merchant_id is None else Kind.MERCHANT, str(key))

    @classmethod
    def staff(cls, username: str) -> Self:
        return cls(Kind.STAFF, username)


SYSTEM = Actor(Kind.SYSTEM, "the service")
COMMAND_LINE = Actor(Kind.SYSTEM, "the command line")


def record(
    actor: Actor, action: str, target: object, merchant_id: str | None, /, **detail: object
) -> None:
    entry(actor, action, target, merchant_id, **detail).save()


def entry(
    actor: Actor, action: str, target: object, merchant_id: str | None, /, **detail: object
) -> AuditEntry:
    """`detail` is shown to every member of staff, so it must hold no secret and no payload."""
    return AuditEntry(
        actor_kind=actor.kind,
        actor=actor.name,
        action=action,
        merchant_id=merchant_id,
        target=str(target),
        detail=detail,
    )


def assign(instance: Model, values: dict[str, Any]) -> dict[str, Any]:
    """Set fields on `instance`, and describe those that changed for the log."""
    changed = {}
    for field, value in values.items():
        if getattr(instance, field) != value:
            changed[field] = {"from": getattr(instance, field), "to": value}
            setattr(instance, field, value)
    return changed
