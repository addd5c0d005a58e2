"""Fields whose values are stored encrypted, and bound to their row.

A field `url` gives its model two attributes, as a foreign key does:

- `row.stored_url` is what the column holds. Loading, refreshing and saving a row use only that, so
  they need no key service.
- `row.url` is the plain value. Reading it raises `KeyUnavailable` if its key cannot be had. A value
  that is assigned to it is encrypted each time that the row is written.

Queries see the stored form: `filter`, `values` and `update` neither decrypt nor encrypt. A value
from before format 3 is stored plain, and is read as it is.
"""

import base64
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db import models

from webhooks.models import compression

if TYPE_CHECKING:
    from webhooks.keys.payload_keys import WritingKey

# How an encrypted value starts. Neither JSON, UTF-8 text nor a zstd frame can start like this.
MARK = b"\xffen1"
# In a text column, an encrypted value is this and then base64.
_TEXT_PREFIX = "encrypted:"
# So this is how it starts there.
TEXT_MARK = f"{_TEXT_PREFIX}/2VuM"


def owner(column: str, *row: object) -> bytes:
    """What a value is bound to. Dashes are left out, since SQLite spells ids without them."""
    return " ".join((column, *map(str, row))).replace("-", "").encode()


@dataclass(frozen=True)
class _Assigned:
    """A plain value that waits to be written.

    It is never replaced by its encrypted form, because a rollback can take that form's key away.
    """

    row: models.Model
    plain: Any = field(repr=False)


def unopened(row: models.Model, name: str) -> Any:
    """A field's value as it was loaded or assigned, for one who wants only its readable part."""
    value = getattr(row, f"stored_{name}")
    return value.plain if isinstance(value, _Assigned) else value


def fields_of(model: type[models.Model]) -> list["Encrypted"]:
    return [each for each in model._meta.concrete_fields if isinstance(each, Encrypted)]


class Encrypted(models.Field):
    """`bound_to` names the attributes that identify the row. They must never change."""

    # The field that migrations see, so that they never run this code.
    migrated_as: str

    def __init__(self, *args: Any, bound_to: tuple[str, ...] = (), **kwargs: Any) -> None:
        self.bound_to = bound_to
        super().__init__(*args, **kwargs)

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, self.migrated_as, args, kwargs

    def get_attname(self) -> str:
        return f"stored_{self.name}"

    def get_attname_column(self) -> tuple[str, str]:
        return self.get_attname(), self.name

    def contribute_to_class(self, cls: Any, name: str, private_only: bool = False) -> None:
        super().contribute_to_class(cls, name, private_only)
        setattr(cls, name, property(self._read, self._assign))

    def get_prep_value(self, value: Any) -> Any:
        if isinstance(value, _Assigned):
            key = _writing_key() if self.secret_in(value.plain) else None
            value = self.encrypt(key, value.plain, self.owner_of(value.row))
        return super().get_prep_value(value)

    def owner_of(self, row: object) -> bytes:
        return owner(self.name, *(getattr(row, name) for name in self.bound_to))

    def secret_in(self, value: Any) -> bool:
        """Whether the value has anything to encrypt."""
        return bool(value)

    def is_encrypted(self, stored: Any) -> bool:
        raise NotImplementedError

    def encrypt(self, key: "WritingKey | None", plain: Any, owner: bytes) -> Any:
        """With no key, as before format 3, the value stays plain."""
        return self._encrypt(key, plain, owner) if key and self.secret_in(plain) else plain

    def _encrypt(self, key: "WritingKey", plain: Any, owner: bytes) -> Any:
        raise NotImplementedError

    def _decrypt(self, stored: Any, owner: bytes) -> Any:
        raise NotImplementedError

    def _read(self, row: models.Model) -> Any:
        stored = getattr(row, self.attname)
        if isinstance(stored, _Assigned):
            return stored.plain
        return self._decrypt(stored, self.owner_of(row)) if self.is_encrypted(stored) else stored

    def _assign(self, row: models.Model, plain: Any) -> None:
        setattr(row, self.attname, _Assigned(row, plain) if plain else plain)


class EncryptedBytes(Encrypted, models.BinaryField):
    migrated_as = "django.db.models.BinaryField"

    def from_db_value(self, value: bytes | memoryview | None, *context: Any) -> bytes | None:
        return None if value is None else bytes(value)

    def is_encrypted(self, stored: bytes | None) -> bool:
        return stored is not None and stored.startswith(MARK)

    def _encrypt(self, key: "WritingKey", plain: bytes, owner: bytes) -> bytes:
        return key.encrypt(plain, owner)

    def _decrypt(self, stored: bytes, owner: bytes) -> bytes:
        return _decrypt(stored, owner)


class EncryptedText(Encrypted, models.TextField):
    """With `after`, only what follows that text is encrypted, and nothing if it is absent."""

    migrated_as = "django.db.models.TextField"

    def __init__(self, *args: Any, after: str = "", **kwargs: Any) -> None:
        self.after = after
        super().__init__(*args, **kwargs)

    def secret_in(self, value: str | None) -> bool:
        return bool(value and self._split(value)[1])

    def is_encrypted(self, stored: str | None) -> bool:
        return stored is not None and self._split(stored)[1].startswith(TEXT_MARK)

    def _encrypt(self, key: "WritingKey", plain: str, owner: bytes) -> str:
        readable, secret = self._split(plain)
        # The readable part is bound too, so that a query cannot be sent to another host.
        encrypted = key.encrypt(secret.encode(), owner + readable.encode())
        return f"{readable}{_TEXT_PREFIX}{base64.b64encode(encrypted).decode()}"

    def _decrypt(self, stored: str, owner: bytes) -> str:
        readable, secret = self._split(stored)
        try:
            encrypted = base64.b64decode(secret.removeprefix(_TEXT_PREFIX))
        except ValueError:
            encrypted = MARK  # It fails to decrypt, like any other value that was altered.
        return readable + _decrypt(encrypted, owner + readable.encode()).decode()

    def _split(self, text: str) -> tuple[str, str]:
        before, found, rest = text.partition(self.after) if self.after else ("", "", text)
        return before + found, rest


class WithEncryptedQuery(Encrypted, models.JSONField):
    """A JSON object, of which one member is a URL whose query is encrypted."""

    migrated_as = "django.db.models.JSONField"
    _url = EncryptedText(after="?")

    def __init__(self, *args: Any, member: str = "", **kwargs: Any) -> None:
        self.member = member
        super().__init__(*args, **kwargs)

    def secret_in(self, value: dict[str, Any] | None) -> bool:
        return value is not None and self._url.secret_in(value.get(self.member))

    def is_encrypted(self, stored: dict[str, Any] | None) -> bool:
        return stored is not None and self._url.is_encrypted(stored.get(self.member))

    def _encrypt(self, key: "WritingKey", plain: dict[str, Any], owner: bytes) -> dict[str, Any]:
        return plain | {self.member: self._url._encrypt(key, plain[self.member], owner)}

    def _decrypt(self, stored: dict[str, Any], owner: bytes) -> dict[str, Any]:
        return stored | {self.member: self._url._decrypt(stored[self.member], owner)}


class EncryptedBody(EncryptedBytes):
    """An event's body. It is stored as it is assigned: writers call `keys.bodies.pack_all`."""

    migrated_as = "webhooks.models.compression.CompressedBytes"

    def from_db_value(self, value: bytes | memoryview | None, *context: Any) -> bytes | None:
        """One from before format 3 is only compressed, and comes out plain."""
        return None if value is None else compression.decompress_all([value])[0]

    def _assign(self, row: models.Model, plain: Any) -> None:
        setattr(row, self.attname, plain)


def body_owner(event_id: object, version: int) -> bytes:
    """`owner("body", event_id, version)`, at a third of its cost."""
    return f"body {event_id} {version}".replace("-", "").encode()


# The package that decrypts is built on the models, so these two import it when they are called.


def _writing_key() -> "WritingKey | None":
    from webhooks.keys import payload_keys  # noqa: PLC0415

    return payload_keys.for_writing()


def _decrypt(stored: bytes, owner: bytes) -> bytes:
    from webhooks.keys import payload_keys  # noqa: PLC0415

    return payload_keys.decrypt_all([stored], [owner])[0]
