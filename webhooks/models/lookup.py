from django.db import models
from django.db.models.functions import Lower

from merchants.models import Merchant
from merchants.models.exact_text import ExactText
from webhooks.contract.typed_input import MAX_TEXT
from webhooks.models.days import day_field
from webhooks.models.event import Event
from webhooks.models.references import unchecked

# The `field` of the row that holds an event's `external_id`. No path into `data` starts with a dot.
EXTERNAL_ID = ".external_id"


class Lookup(models.Model):
    """An event's value of a field that its type names as one to find events by."""

    pk = models.CompositePrimaryKey("event", "field")
    # No constraint: it is written and pruned with its event.
    event = models.ForeignKey(
        Event, models.CASCADE, related_name="lookups", db_index=False, db_constraint=False
    )
    merchant = unchecked(Merchant, "lookups")
    field = ExactText(max_length=MAX_TEXT)
    value = ExactText(max_length=MAX_TEXT)
    day = day_field()

    class Meta:
        indexes = (models.Index(Lower("value"), "merchant", name="lookup_value"),)

    def __str__(self) -> str:
        return f"{self.field} of {self.event_id}"
