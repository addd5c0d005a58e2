from django import template

from webhooks.admin import changes, display, payloads
from webhooks.support import audit_log, explanations, wording

register = template.Library()

for show in (
    audit_log.action_of,
    changes.detail_of,
    wording.address,
    display.link,
    wording.moment,
    display.name_of,
    display.rejected_link,
    wording.relative,
    wording.span,
    wording.status,
    wording.tone_of,
    display.url_of,
    display.delivery_badges,
    explanations.of_outcome,
    wording.answered,
    payloads.headers,
    payloads.indented,
    wording.masked,
):
    register.filter(show.__name__, show)
