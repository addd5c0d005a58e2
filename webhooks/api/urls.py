"""Every route of the API. Each answers with or without a trailing slash, and never redirects."""

from collections.abc import Callable
from typing import Any

from django.urls import URLPattern, path, register_converter
from django.urls.converters import StringConverter, UUIDConverter

from webhooks.api.views import (
    audit,
    catalogue,
    endpoints,
    feed,
    history,
    keys,
    liveness,
    merchants,
    outcomes,
    pings,
    portal,
    profiles,
    publishing,
    reference,
    replay,
    stops,
    trust,
    withdrawals,
)
from webhooks.api.views.base import KeyedView


class AnyCaseUUID(UUIDConverter):
    regex = UUIDConverter.regex.replace("a-f", "a-fA-F")


class MerchantId(StringConverter):
    regex = r"[^/\x00-\x1f]+"


register_converter(AnyCaseUUID, "id")
register_converter(MerchantId, "merchant")

PLATFORM: dict[str, type[KeyedView]] = {
    "events": publishing.Publish,
    "events/batch": publishing.PublishBatch,
    "events/<id:event_id>": outcomes.OneEvent,
    "events/<id:event_id>/payload": outcomes.EventPayload,
    "withdrawals": withdrawals.Withdrawals,
    "withdrawals/<id:withdrawal_id>": withdrawals.OneWithdrawal,
    "withdrawals/<id:withdrawal_id>/recipients": withdrawals.Recipients,
    "failing-endpoints": outcomes.FailingEndpoints,
    "dead-letters": outcomes.DeadLetters,
    "stops": stops.Stops,
    "stops/<id:stop_id>": stops.OneStop,
    "merchants": merchants.Merchants,
    "merchants/<merchant:merchant_id>": merchants.OneMerchant,
    "merchants/<merchant:merchant_id>/erasure": merchants.MerchantErasure,
    "merchants/<merchant:merchant_id>/export": merchants.MerchantExport,
    "merchants/<merchant:merchant_id>/keys": keys.MerchantKeys,
    "merchants/<merchant:merchant_id>/keys/<id:key_id>": keys.OneMerchantKey,
    "event-types": catalogue.PlatformEventTypes,
    "event-types/<str:type>/versions/<str:version>": catalogue.OneVersion,
    "merchants/<merchant:merchant_id>/portal-links": portal.PortalLinks,
    "profiles": profiles.Profiles,
    "profiles/<str:name>": profiles.OneProfile,
    "keys": keys.PlatformKeys,
    "keys/<id:key_id>": keys.OnePlatformKey,
    "audit": audit.AuditLog,
    "audit/export": audit.AuditExport,
}
MERCHANT: dict[str, type[KeyedView]] = {
    "endpoints": endpoints.Endpoints,
    "endpoints/<id:endpoint_id>": endpoints.OneEndpoint,
    "endpoints/<id:endpoint_id>/rotate-secret": endpoints.RotateSecret,
    "endpoints/<id:endpoint_id>/test": pings.SendSample,
    "endpoints/<id:endpoint_id>/try-filters": endpoints.TryFilters,
    "endpoints/<id:endpoint_id>/stats": endpoints.EndpointStatistics,
    "verify": pings.Verify,
    "endpoints/<id:endpoint_id>/recover": replay.Recover,
    "jobs/<id:job_id>": replay.OneJob,
    "events": history.Events,
    "events/<id:event_id>": history.OneEvent,
    "events/<id:event_id>/redeliver": replay.Redeliver,
    "feed": feed.Feed,
    "feed/samples": feed.FeedSamples,
    "deliveries": history.Deliveries,
    "deliveries/<id:delivery_id>": history.OneDelivery,
    "event-types": catalogue.EventTypes,
    "notice-addresses": merchants.NoticeAddresses,
    "source-addresses": trust.SourceAddresses,
}


def with_optional_slash(route: str, view: Callable[..., Any]) -> list[URLPattern]:
    return [path(route, view), path(f"{route}/", view)]


urlpatterns = [
    *(
        pattern
        for prefix, views in (("v1/platform", PLATFORM), ("v1/merchants/webhooks", MERCHANT))
        for route, view in views.items()
        for pattern in with_optional_slash(f"{prefix}/{route}", view.as_view())
    ),
    *with_optional_slash(".well-known/jwks.json", trust.KeySet.as_view()),
    *with_optional_slash("healthz", liveness.healthz),
    *with_optional_slash("openapi.json", reference.OpenApiDocument.as_view()),
    *with_optional_slash("asyncapi.json", reference.AsyncApiDocument.as_view()),
    *with_optional_slash("catalogue", reference.catalogue),
    *with_optional_slash("docs", reference.docs),
]
