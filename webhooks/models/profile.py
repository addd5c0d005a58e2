from django.db import models

from webhooks.contract import compatibility


class Profile(models.Model):
    """A compatibility profile. `webhooks.contract.compatibility` explains its settings."""

    name = models.CharField(primary_key=True, max_length=compatibility.MAX_NAME)
    settings = models.JSONField()

    class Meta:
        verbose_name = "compatibility profile"
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name

    @property
    def style(self) -> compatibility.Style:
        return compatibility.Style(**self.settings)
