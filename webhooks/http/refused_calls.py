"""Recording the calls that a known key was not allowed to make."""

from rest_framework.exceptions import PermissionDenied
from rest_framework.response import Response
from rest_framework.views import APIView

from merchants import access_log, audit
from merchants.models import ApiKey
from webhooks.contract.refusals import Forbidden


class RecordingRefusals(APIView):
    def handle_exception(self, exc: Exception) -> Response:
        forbidden = isinstance(exc, Forbidden | PermissionDenied)
        if forbidden and isinstance(key := self.request.auth, ApiKey):
            access_log.record_refusal(audit.Actor.key(key), self.request, key.merchant_id, str(exc))
        return super().handle_exception(exc)
