from django.urls import include, path

# Importing the pages registers them. It is done here so that only the web process loads them.
from webhooks.admin import pages  # noqa: F401
from webhooks.admin.site import desk

urlpatterns = [
    path("", include("webhooks.inbound.urls")),
    path("admin/", desk.urls),
    path("brand/", include("webhooks.brand.urls")),
    path("portal/", include("webhooks.portal.urls")),
    path("", include("webhooks.operations.urls")),
    path("", include("webhooks.api.urls")),
]

handler400 = "webhooks.http.problems.bad_request"
handler404 = "webhooks.http.problems.not_found"
handler500 = "webhooks.http.problems.server_error"
