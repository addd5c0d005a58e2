"""What signing in stores.

No reference to a user is a constraint in the database. The last release's `web` knows nothing of
these tables, and could not delete a user otherwise.
"""

from django.contrib.auth.models import User
from django.contrib.sessions.base_session import AbstractBaseSession
from django.db import models
from django.utils import timezone


class StaffSession(AbstractBaseSession):
    """Django's session, with a column by which all of one user's sessions can be ended."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+", db_constraint=False)


class Identity(models.Model):
    """Who a user is at the OpenID provider."""

    user = models.OneToOneField(User, models.CASCADE, db_constraint=False)
    issuer = models.TextField()
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_for_a_subject"),
        )

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Authenticator(models.Model):
    """An authenticator app's secret. It counts only once a first code has confirmed it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_constraint=False)
    sealed = models.TextField()
    confirmed_at = models.DateTimeField(null=True)
    last_step = models.BigIntegerField(
        default=0, help_text="The 30-second step of the last code that was accepted."
    )
    failures = models.PositiveIntegerField(default=0, help_text="Wrong codes since a right one.")
    locked_until = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["user"],
                condition=models.Q(confirmed_at__isnull=False),
                name="one_confirmed_authenticator",
            ),
        )

    def __str__(self) -> str:
        return self.owner

    @property
    def owner(self) -> str:
        """What its secret is sealed for."""
        return f"user {self.user_id}'s authenticator"


class RecoveryCode(models.Model):
    """The hash of a code that has not been used yet."""

    authenticator = models.ForeignKey(Authenticator, models.CASCADE, related_name="recovery_codes")
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"recovery code {self.pk}"


class KeptForm(models.Model):
    """A form that was sent after its session had ended. Only its browser has the key to it."""

    browser = models.CharField(max_length=64, db_index=True, help_text="The hash of that key.")
    page = models.TextField(help_text="The path of the page that the form was on.")
    encrypted_fields = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"a form on {self.page}"
