"""`POST /v1/inbound/{provider}`. Plain Django, so that nothing reads the body before we do."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from webhooks.contract.refusals import TooLarge
from webhooks.http import json_body
from webhooks.inbound import receiving


@csrf_exempt
@require_POST
def receive(request: HttpRequest, name: str) -> HttpResponse:
    try:
        body = json_body.up_to(request, receiving.MAX_BODY_BYTES)
    except TooLarge:
        body = None
    headers = {header.lower(): value for header, value in request.headers.items()}
    incoming = receiving.incoming(request.get_full_path_info(), headers, body)
    return receiving.answer_all(name, [incoming])[0]
