"""Answering a form that is sent twice, as by a double click, with its first answer.

Django masks the CSRF token anew for each page, so the same token, path and fields mean the same
form. The answer is stored encrypted with them, because it may show a new secret.
"""

import base64
import hmac
import json
from collections.abc import Callable
from http import HTTPStatus

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from django.contrib import messages
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.response import SimpleTemplateResponse
from django.views.decorators.debug import sensitive_variables

from webhooks.contract.refusals import Conflict
from webhooks.http import stored_answers

# Short, so that the browser's history cannot bring a secret back.
REPEATED_FOR_SECONDS = 60

View = Callable[[], HttpResponseBase]


class _Page(msgspec.Struct):
    headers: dict[str, str]
    content: bytes
    messages: str


class _NotStored(Exception):
    def __init__(self, response: HttpResponseBase) -> None:
        self.response = response


@sensitive_variables()
def once(request: HttpRequest, view: View, user: object, merchant_id: str = "") -> HttpResponseBase:
    """A view shows that it has done its work by a redirect or a 201. Any other runs again."""
    token = request.POST.get("csrfmiddlewaretoken")
    if not token:
        return view()
    form = msgspec.json.encode([str(user), request.get_full_path(), list(request.POST.lists())])
    id, key = (hmac.digest(form, purpose, "sha256") for purpose in (b"id", b"key"))
    cipher = Fernet(base64.urlsafe_b64encode(key))

    def run() -> stored_answers.Answer:
        response = view()
        done = response.status_code in (HTTPStatus.CREATED, HTTPStatus.FOUND)
        if not (done and isinstance(response, HttpResponse)):
            raise _NotStored(response)
        if isinstance(response, SimpleTemplateResponse):
            response.render()
        page = _Page(dict(response.headers), response.content, _take_messages(request))
        sealed = cipher.encrypt(msgspec.json.encode(page))
        return stored_answers.Answer(response.status_code, sealed.decode())

    call = stored_answers.Call(id.hex(), "", merchant_id, answer_is_secret=False)
    try:
        answer = stored_answers.once(call, run, atomic=False)
        page = msgspec.json.decode(cipher.decrypt(answer.body, REPEATED_FOR_SECONDS), type=_Page)
    except _NotStored as unfinished:
        return unfinished.response
    except InvalidToken:
        raise Conflict("This form has been sent already. To send it again, open it anew.") from None
    if answer.replayed:
        _take_messages(request)
    for message in json.loads(page.messages, cls=MessageDecoder):
        messages.add_message(request, message.level, message.message)
    if answer.status == HTTPStatus.FOUND:
        return HttpResponseRedirect(page.headers["Location"])
    return HttpResponse(page.content, status=answer.status, headers=page.headers)


def _take_messages(request: HttpRequest) -> str:
    return json.dumps(list(messages.get_messages(request)), cls=MessageEncoder)
