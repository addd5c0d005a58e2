from django.urls import include, path

# Importing the pages registers them. It is done here so that only the web process loads them.
from webhooks.admin import pages  # noqa: F401
from webhooks.admin.site import desk
from webhooks.portal import urls as portal

urlpatterns = [
    path("", include("webhooks.inbound.urls")),
    path("admin/", desk.urls),
    path("brand/", include("webhooks.brand.urls")),
    path("portal/<handle:handle>/", include((portal.urlpatterns, "merchant-portal"))),
    path("portal/", include(portal)),
    path("", include("webhooks.operations.urls")),
    path("", include("webhooks.api.urls")),
]

handler400 = "webhooks.http.problems.bad_request"
handler404 = "webhooks.http.problems.not_found"
handler500 = "webhooks.http.problems.server_error"
