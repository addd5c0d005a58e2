from django import template

from webhooks.admin import changes, display, payloads
from webhooks.support import explanations

register = template.Library()

for show in (
    changes.action_of,
    changes.detail_of,
    display.address,
    display.link,
    display.moment,
    display.name_of,
    display.rejected_link,
    display.relative,
    display.span,
    display.status,
    display.tone_of,
    display.url_of,
    display.delivery_badges,
    explanations.of_outcome,
    payloads.answered,
    payloads.headers,
    payloads.indented,
    payloads.masked,
):
    register.filter(show.__name__, show)
