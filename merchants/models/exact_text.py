from typing import TYPE_CHECKING, Any, TypeVar

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

# Django's fields take type arguments only in the type stubs, not at run time.
if TYPE_CHECKING:
    _Set_contra = TypeVar("_Set_contra", contravariant=True)
    _Get_co = TypeVar("_Get_co", covariant=True)

    class ExactText(models.CharField[_Set_contra, _Get_co]): ...

else:

    class ExactText(models.CharField):
        """An id or a name that is only ever matched whole, so it is compared byte by byte.

        SQLite always does that. PostgreSQL would use the locale's rules, which slows every index.
        """

        def db_parameters(self, connection: BaseDatabaseWrapper) -> dict[str, Any]:
            collation = "C" if connection.vendor == "postgresql" else None
            return {**super().db_parameters(connection), "collation": collation}
