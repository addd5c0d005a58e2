import pytest
from django.core.management import CommandError, call_command
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from merchants import api_keys, audit
from merchants.authentication import BearerKey
from merchants.models import ApiKey, AuditEntry

pytestmark = pytest.mark.django_db


@pytest.fixture
def request_with(rf):
    return lambda header: Request(
        rf.get("/", HTTP_AUTHORIZATION=header), authenticators=[BearerKey()]
    )


def test_a_token_is_recognised_but_stored_nowhere(merchant):
    key, token = api_keys.issue(audit.SYSTEM, merchant)

    assert api_keys.recognise(token) == key
    assert api_keys.recognise(key.digest) is None
    assert token[5:-4] not in f"{list(ApiKey.objects.values())}{list(AuditEntry.objects.values())}"


def test_revoking_ends_one_key_and_is_logged_once(merchant):
    key, token = api_keys.issue(audit.SYSTEM, merchant)
    other, other_token = api_keys.issue(audit.SYSTEM, merchant)

    api_keys.revoke(audit.SYSTEM, key)
    api_keys.revoke(audit.SYSTEM, key)

    assert api_keys.recognise(token) is None
    assert api_keys.recognise(other_token) == other
    assert AuditEntry.objects.filter(action="key.revoked").count() == 1


def test_last_use_is_written_once_a_minute(clock):
    key, token = api_keys.issue(audit.SYSTEM, None)
    seen = [key.last_used_at]
    for seconds in (0, 30, 31):
        clock.shift(seconds)
        api_keys.recognise(token)
        seen.append(ApiKey.objects.get().last_used_at)

    assert seen[0] is None
    assert seen[1] == seen[2] < seen[3]


@pytest.mark.parametrize("header", ["Bearer {}", "bearer {}", " Bearer   {} "])
def test_a_key_is_recognised_however_the_header_is_spaced(merchant, request_with, header):
    key, token = api_keys.issue(audit.SYSTEM, merchant)

    assert BearerKey().authenticate(request_with(header.format(token))) == (None, key)


@pytest.mark.parametrize("header", ["", "Bearer", "{}", "Basic {}", "Bearer {}x", "Bearer é\0"])
def test_any_other_header_is_refused(request_with, header):
    _, token = api_keys.issue(audit.SYSTEM, None)

    with pytest.raises(AuthenticationFailed):
        BearerKey().authenticate(request_with(header.format(token)))


def test_the_command_prints_a_platform_key_and_nothing_else(capsys):
    call_command("create_platform_key", "billing")

    key = api_keys.recognise(capsys.readouterr().out.removesuffix("\n"))
    assert (key.name, key.merchant) == ("billing", None)


def test_the_command_refuses_a_name_of_two_lines():
    with pytest.raises(CommandError, match="one line"):
        call_command("create_platform_key", "a\nb")
