"""No damage to a signed request lets anything through that was not signed."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import payment_webhooks
import pytest
from django.conf import settings
from hypothesis import strategies as st

from tests.fuzz.inputs import as_bytes, damaged, fuzz
from tests.inbound.senders import Sender
from webhooks.inbound.rejections import Rejected
from webhooks.inbound.schemes import SCHEMES, Incoming

EVENT = {"id": "6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f", "type": "payment.captured"}
SIGNED_AT = 1_726_506_130
SYNTAX = (
    *(",t=1", ",v1=", f",v1={'0' * 64}", " v1,", ",v2=a", "private-text", "::", "?1", "@1", '%"'),
    *(";sf", ";bs", ";req", ';key="sha-256"', ";key=1", ';name="a"', ";expires=1", ";alg=(1)"),
    *(' "@query-param"', ' "@query-param";name="a"', ' "@status"', ' "@query"', ' "@scheme"'),
    *(' "@signature-params"', ' "@request-response"', ' "signature";key="a"', ", b=()", ", b=1"),
)

# The grammar of RFC 9421's `Signature-Input`, which damage alone seldom gets right.
COMPONENTS = (
    *('"@query-param"', '"@query"', '"@status"', '"@scheme"', '"@path"', '"@authority"'),
    *('"@request-target"', '"@signature-params"', '"@request-response"', '"@"', '""'),
    *('"x-a"', '"X-A"', '"signature"', '"content-digest"', '"absent"', "token", "1", ":AA==:"),
)
parameters = st.lists(
    st.builds(
        ";{}{}".format,
        st.sampled_from(["name", "key", "sf", "bs", "req", "tr", "alg", "created", "expires"]),
        st.sampled_from(
            [
                "",
                '="a"',
                '="b"',
                '=""',
                "=a",
                "=-1",
                "=1.5",
                "=?0",
                "=:AA==:",
                "=@1",
                "=@999999999999999",
                '=%"%c3%a9"',
            ]
        ),
    ),
    max_size=2,
).map("".join)


@cache
def signed(scheme):
    sender = Sender("provider", scheme, key=bytes(range(32)))
    sent = sender.sign(EVENT, age=int(time.time()) - SIGNED_AT)
    headers = {name.lower(): value for name, value in sent.headers.items()}
    return sender.secret, Incoming(
        "POST", settings.WEBHOOKS_PUBLIC_URL + sent.path, headers, sent.body
    )


@st.composite
def tampered(draw, request):
    name = draw(st.sampled_from([*request.headers, "body"]))
    if name == "body":
        return replace(request, body=as_bytes(draw(damaged(request.body.decode()))))
    value = draw(damaged(request.headers[name], *SYNTAX))
    return replace(request, headers={**request.headers, name: value})


def admitted(name, request):
    """What the service would believe of the request, or None."""
    scheme = SCHEMES[name]
    try:
        claim = scheme.read(request)
        scheme.check_body(request)
    except Rejected as rejected:
        said = str(rejected)
    else:
        key = scheme.read_key(signed(name)[0])
        good = [each for each in claim.signatures if scheme.matches(each, key)]
        return (request.body, claim.event_id, good[0].timestamp, good[0].expires) if good else None
    assert "private-text" not in said
    return None


def verified(request):
    secret, now = signed("payment-webhooks")[0], datetime.fromtimestamp(SIGNED_AT, UTC)
    try:
        return payment_webhooks.verify(request.body, request.headers, secret, now=now)
    except payment_webhooks.VerificationError as error:
        said = str(error)
    assert "private-text" not in said
    return None


@pytest.mark.parametrize("name", SCHEMES)
@fuzz(data=st.data())
def test_a_damaged_request_is_refused_or_means_what_was_signed(name, data):
    _, request = signed(name)
    genuine = admitted(name, request)

    assert genuine
    assert admitted(name, data.draw(tampered(request))) in (None, genuine)


@fuzz(
    component=st.sampled_from(COMPONENTS),
    options=parameters,
    further=parameters,
    query=st.sampled_from(["", "?a=1", "?a=1&a=2", "?a", "?a=%0A", "?a=%ff&=b"]),
    value=st.sampled_from(["a=1", "a=(1 2);b", "1", "é", "", "a=@99999999999999"]),
)
def test_any_well_formed_signature_input_that_was_not_signed_is_refused(
    component, options, further, query, value
):
    _, request = signed("rfc9421-hmac")
    given = request.headers["signature-input"].replace(")", f" {component}{options})") + further
    headers = {**request.headers, "signature-input": given, "x-a": value}
    forged = replace(request, url=request.url + query, headers=headers)

    assert admitted("rfc9421-hmac", forged) is None


@fuzz(data=st.data())
def test_the_python_verifier_and_the_service_agree_on_every_request(data):
    _, whole = signed("payment-webhooks")
    # The verifier tries every secret, and so has no use for their ids.
    headers = {name: value for name, value in whole.headers.items() if "key-id" not in name}
    request = data.draw(tampered(replace(whole, headers=headers)))

    assert verified(request) == (EVENT if admitted("payment-webhooks", request) else None)


@pytest.mark.parametrize(
    ("name", "header", "joiner", "prefix"),
    [
        ("payment-webhooks", "x-webhook-signature", ",", "v1="),
        ("stripe", "stripe-signature", ",", "v1="),
        ("standard-webhooks", "webhook-signature", " ", "v1,"),
    ],
)
@fuzz(data=st.data())
def test_wrong_signatures_beside_the_right_one_do_no_harm(name, header, joiner, prefix, data):
    _, request = signed(name)
    junk = st.text(st.characters(max_codepoint=255, exclude_characters=joiner), max_size=70)
    others = [prefix + each for each in data.draw(st.lists(junk, max_size=4))]
    parts = data.draw(st.permutations([*request.headers[header].split(joiner), *others]))
    crowded = replace(request, headers={**request.headers, header: joiner.join(parts)})

    assert admitted(name, crowded) == admitted(name, request)
    assert name != "payment-webhooks" or verified(crowded) == EVENT
