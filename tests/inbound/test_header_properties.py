"""Seeded properties of every header parser."""

from dataclasses import replace

import pytest
from django.conf import settings as django_settings
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.inbound.senders import Sender, payment_intent
from webhooks.inbound.rejections import Rejected
from webhooks.inbound.schemes import SCHEMES, Incoming

pytestmark = pytest.mark.parametrize("name", SCHEMES)

EVENT = payment_intent("6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f", id="pi_1")
# Pieces of each grammar, since random characters seldom get past a parser's first step.
PIECES = [
    *',;=:.()"\\ \t\r\n\0-+@?%*é٣',
    *("t=", "v1=", "v1,", "v2=", "sig=", "0", "9" * 15, "1.5", "?1", "@1", ":AA==:", '%"%ff"'),
    *(";created", ";expires=", ";keyid=", ";alg=", ";sf", ";bs", ";req", ";key=", ';name="a"'),
    *('"@method"', '"@query-param"', '"@status"', '"@signature-params"', '"host"', "sha-512="),
]
noise = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=6).map("".join)
examples = settings(max_examples=200, deadline=None, database=None)


def sender_for(name):
    return Sender("acquirer", name, key=bytes(range(32)))


def incoming(delivery):
    headers = {name.lower(): value for name, value in delivery.headers.items()}
    url = django_settings.WEBHOOKS_PUBLIC_URL + delivery.path
    return Incoming("POST", url, headers, delivery.body)


def believed(sender, request):
    """What verifies, if anything. An exception other than a rejection fails the test."""
    scheme = SCHEMES[sender.scheme]
    try:
        parsed = scheme.read(request)
        for signature in parsed.signatures:
            if scheme.matches(signature, scheme.read_key(sender.secret)):
                scheme.check_body(request)
                return parsed.event_id, signature.timestamp, signature.expires, signature.message
    except Rejected:
        pass
    return None


@seed(9421)
@examples
@given(data=st.data(), text=noise)
def test_an_edited_header_is_rejected_or_means_the_same(name, data, text):
    sender = sender_for(name)
    request = incoming(sender.sign(EVENT))
    header = data.draw(st.sampled_from(sorted(request.headers)))
    value = request.headers[header]
    start = data.draw(st.integers(0, len(value)))
    edited = value[:start] + text + value[start + data.draw(st.integers(0, 4)) :]
    result = believed(sender, replace(request, headers=request.headers | {header: edited}))
    assert result in (None, believed(sender, request))


@seed(9421)
@examples
@given(values=st.lists(noise, min_size=4, max_size=4))
def test_noise_is_rejected_cleanly(name, values):
    sender = sender_for(name)
    request = incoming(sender.sign(EVENT))
    noisy = replace(request, headers=dict(zip(request.headers, values, strict=False)))
    assert believed(sender, noisy) is None


@seed(9421)
@settings(examples, max_examples=50)
@given(key=st.binary(min_size=32, max_size=32), text=st.text(), age=st.integers(-(10**9), 10**9))
def test_whatever_a_provider_signs_verifies(name, key, text, age):
    sender = Sender("acquirer", name, key=key)
    body = f'{{"id":"{EVENT["id"]}"{text}'.encode()
    assert believed(sender, incoming(sender.sign(EVENT, body=body, age=age)))
