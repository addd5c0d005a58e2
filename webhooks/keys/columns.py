"""Every model that stores a sealed value, in its column `sealed`."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from django.apps import apps
from django.db.models import Q, QuerySet

from webhooks.keys import credentials, signing, token_keys


class Column(NamedTuple):
    model: str
    holds: str
    owner: Callable[[Any], str]
    among: Q = Q()

    def rows(self) -> QuerySet[Any]:
        """An erased value is empty."""
        rows: QuerySet[Any] = apps.get_model(self.model).objects.exclude(sealed="")
        return rows.filter(self.among)


COLUMNS = (
    Column("webhooks.Secret", "signing secrets", signing.owner),
    Column("webhooks.Credential", "custom headers and client keys", credentials.owner),
    Column("webhooks.TokenKey", "JWT keys", token_keys.owner),
    Column("webhooks.KeyPair", "private keys for payloads", str, Q(copied=False)),
    Column("inbound.Key", "providers' keys", attrgetter("owner")),
    Column("staff.Authenticator", "staff's authenticators", attrgetter("owner")),
    Column("webhooks.StoredAnswer", "stored API answers", str),
)
