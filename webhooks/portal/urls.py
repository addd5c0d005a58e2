from django.urls import path, re_path, register_converter

from webhooks.portal.addresses import HandleConverter
from webhooks.portal.views import (
    endpoints,
    entry,
    log,
    notices,
    recovery,
    reference,
    sending,
    showing,
)

app_name = "portal"

register_converter(HandleConverter, "handle")

_ENDPOINT = "endpoints/<uuid:endpoint_id>/"

urlpatterns = [
    path("", endpoints.Endpoints.as_view(), name="endpoints"),
    path("enter/", entry.Enter.as_view(), name="enter"),
    path("leave/", entry.Leave.as_view(), name="leave"),
    path("endpoints/new/", endpoints.Add.as_view(), name="add"),
    path(_ENDPOINT, endpoints.Overview.as_view(), name="endpoint"),
    path(f"{_ENDPOINT}edit/", endpoints.Edit.as_view(), name="edit"),
    path(f"{_ENDPOINT}enable/", endpoints.Switch.as_view(enabled=True), name="enable"),
    path(f"{_ENDPOINT}disable/", endpoints.Switch.as_view(enabled=False), name="disable"),
    path(f"{_ENDPOINT}rotate/", endpoints.Rotate.as_view(), name="rotate"),
    path(f"{_ENDPOINT}delete/", endpoints.Delete.as_view(), name="delete"),
    path(f"{_ENDPOINT}test/", sending.Sample.as_view(), name="test"),
    path(f"{_ENDPOINT}verify/", recovery.Verify.as_view(), name="verify"),
    path(f"{_ENDPOINT}drain/", recovery.Drain.as_view(), name="drain"),
    path(f"{_ENDPOINT}recover/", recovery.Recover.as_view(), name="recover"),
    path("jobs/<uuid:job_id>/", recovery.Job.as_view(), name="job"),
    path("deliveries/", log.Deliveries.as_view(), name="deliveries"),
    path("deliveries/<uuid:delivery_id>/", log.OneDelivery.as_view(), name="delivery"),
    path(
        "deliveries/<uuid:delivery_id>/show/", showing.ShowDelivery.as_view(), name="show_delivery"
    ),
    path("events/", log.Events.as_view(), name="events"),
    path("events/<uuid:event_id>/", log.OneEvent.as_view(), name="event"),
    path("events/<uuid:event_id>/show/", showing.ShowEvent.as_view(), name="show_event"),
    path(
        "events/<uuid:event_id>/redeliver/<uuid:endpoint_id>/",
        sending.Redeliver.as_view(),
        name="redeliver",
    ),
    path("notices/", notices.Notices.as_view(), name="notices"),
    path("catalogue/", reference.Catalogue.as_view(), name="catalogue"),
    path("signatures/", reference.Signatures.as_view(), name="signatures"),
    re_path("", entry.Missing.as_view(), name="missing"),
]
