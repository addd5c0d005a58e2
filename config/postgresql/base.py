from django.core.exceptions import ImproperlyConfigured
from django.db import NotSupportedError
from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def check_database_version_supported(self) -> None:
        """Django's own error is a database error, which callers take for a passing outage."""
        try:
            super().check_database_version_supported()
        except NotSupportedError as error:
            raise ImproperlyConfigured(f"DATABASE_URL names an old server. {error}") from None

    def is_usable(self) -> bool:
        """Django asks before it reuses a connection.

        After a fail-over the old primary still answers, and only a new connection finds the other.
        """
        if self.connection is None:
            return False
        try:
            with self.connection.cursor() as cursor:
                cursor.execute("SHOW transaction_read_only")
                return bool(cursor.fetchone() == ("off",))
        except self.Database.Error:
            return False
