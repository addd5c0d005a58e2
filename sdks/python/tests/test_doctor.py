import base64
import hmac
import json
import socket
import time
from pathlib import Path

import pytest

pytest.importorskip("requests")
testing = pytest.importorskip("click.testing")

from payment_webhooks.cli import pwh  # noqa: E402

KEY = bytes(range(224, 256))
SECRET = "whsec_" + base64.b64encode(KEY).decode()
OTHER = "whsec_" + base64.b64encode(bytes(32)).decode()
ID = "6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f"
T = 1726506130
PLAIN = (
    f'{{"id":"{ID}","specversion":"1.0","source":"/payments","type":"payment.captured",'
    '"version":1,"data":{"payment_id":"pay_1","amount":1,"note":"café"}}'
).encode()
BODY = PLAIN.replace(b'"amount":1', b'"amount":1,"fee":10.10')


def mac(key=SECRET, prefix=f"t={T}.", body=BODY):
    key = key.encode() if isinstance(key, str) else key
    return hmac.digest(key, prefix.encode() + body, "sha256")


def headers(secrets=(SECRET,), body=BODY, t=T):
    signatures = ",".join(f"v1={mac(one, f't={t}.', body).hex()}" for one in secrets)
    return {
        "X-Webhook-Id": ID,
        "X-Webhook-Timestamp": str(t),
        "X-Webhook-Signature": f"t={t},{signatures}",
        "X-Webhook-Key-Id": "key_1",
    }


def http(head=None, body=BODY, end="\r\n"):
    lines = [f"{name}: {value}" for name, value in (head or headers()).items()]
    return end.join(["POST /hook HTTP/1.1", *lines, "", ""]).encode() + body


def run(request, *options, secret=SECRET, at=T):
    arguments = ["doctor", "-", *options, *(["--received-at", str(at)] if at else [])]
    variables = {"WEBHOOK_SECRETS": secret, "WEBHOOK_SECRET": None}
    return testing.CliRunner().invoke(pwh, arguments, request, variables, catch_exceptions=False)


def codes(request, *options, **keywords):
    result = run(request, "--json", *options, **keywords)
    found = [finding["code"] for finding in json.loads(result.stdout)["findings"]]
    assert result.exit_code == (1 if found else 0)
    assert SECRET[6:-1] not in result.output
    return found


@pytest.mark.parametrize(
    ("name", "found"), [("a whole event", []), ("another id in both", ["id_mismatch"])]
)
def test_a_body_of_data_alone_is_judged_with_its_envelope(name, found):
    vectors = json.loads((Path(__file__).parents[2] / "vectors.json").read_bytes())["verifying"]
    [vector] = [each for each in vectors if each["name"] == f"data: {name}"]
    request = http(vector["headers"], vector["body"].encode())

    assert codes(request, secret=vector["secrets"][0]["value"]) == found


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.delattr(socket, "socket")


@pytest.mark.parametrize(
    "saved",
    [
        http(),
        http(end="\n"),
        b"\xef\xbb\xbf\n" + http(),
        http().split(b"\r\n", 1)[1],
        http().replace(b"\r\n\r\n", b"\r\n"),
        http().replace(b"\r\n", b"\r\n> ").replace(b"> {", b"{"),
        http({name.lower(): value for name, value in headers().items()}),
        http(headers() | {"Content-Length": len(BODY)}) + b"\n",
        json.dumps({"headers": headers(), "body": BODY.decode()}).encode(),
    ],
)
def test_a_good_request_has_no_findings_however_it_was_saved(saved):
    assert codes(saved, "--computed", f" t={T},v1={mac().hex()}\n") == []


def test_headers_and_body_can_be_two_files(tmp_path):
    (tmp_path / "body").write_bytes(BODY)
    for head in (http(body=b""), json.dumps(headers())):
        assert codes(head, "--body", str(tmp_path / "body")) == []


@pytest.mark.parametrize(
    ("computed", "expected"),
    [
        (mac(body=json.dumps(json.loads(BODY)).encode()).hex(), ["reserialised_json"]),
        (mac(body=BODY.replace(b"10.10", b"10.1")).hex(), ["reserialised_json"]),
        (mac(prefix=f"{T}.").hex(), ["missing_t"]),
        (mac(prefix="").hex(), ["missing_timestamp"]),
        (mac(prefix=f"t={T}").hex(), ["missing_dot"]),
        (mac(prefix=f"{ID}.{T}.").hex(), ["standard_scheme"]),
        (mac(KEY).hex(), ["decoded_secret"]),
        (mac(SECRET[6:]).hex(), ["stripped_secret"]),
        (mac(SECRET + "\n").hex(), ["secret_newline"]),
        (mac(f'"{SECRET}"').hex(), ["quoted_secret"]),
        (mac(body=BODY + b"\n").hex(), ["trailing_newline"]),
        (mac(body=f"{BODY}".encode()).hex(), ["body_repr"]),
        (mac(body=BODY.decode("latin-1").encode()).hex(), ["wrong_charset"]),
        (mac(body=json.dumps(json.loads(BODY)["data"]).encode()).hex(), ["data_only"]),
        (base64.b64encode(mac()).decode(), ["base64_for_hex"]),
        (mac().hex().upper(), ["upper_case_hex"]),
        (
            base64.b64encode(mac(KEY, f"{T}.", BODY + b"\n")).decode(),
            ["decoded_secret", "missing_t", "trailing_newline", "base64_for_hex"],
        ),
        (mac(OTHER).hex(), ["unexplained"]),
    ],
)
def test_the_mistake_behind_a_computed_signature_is_named(computed, expected):
    assert codes(http(), f"--computed={computed}") == expected


@pytest.mark.parametrize(
    ("secret", "expected"),
    [
        (SECRET[6:], ["stripped_secret"]),
        (SECRET[:-1], ["stripped_secret"]),
        (KEY.hex(), ["decoded_secret"]),
        (SECRET + "\n", ["secret_newline"]),
        (f"'{SECRET[6:]}'", ["quoted_secret", "stripped_secret"]),
        (SECRET.replace("+", " "), ["escaped_secret"]),
        (OTHER, ["retired_secret"]),
        ("whmk_abc", ["api_key"]),
        (f"{OTHER}, {SECRET}", []),
    ],
)
def test_a_mishandled_secret_is_named(secret, expected):
    assert codes(http(), secret=secret) == expected


@pytest.mark.parametrize(
    ("signed", "seen", "expected"),
    [
        (BODY, BODY + b"\n", "trailing_newline"),
        (BODY, BODY.decode("latin-1").encode(), "wrong_charset"),
        (PLAIN, json.dumps(json.loads(PLAIN), indent=2).encode(), "reserialised_json"),
        (PLAIN, json.dumps(json.loads(PLAIN), separators=(",", ":")).encode(), "reserialised_json"),
        (BODY, json.dumps(json.loads(BODY), sort_keys=True).encode(), "reserialised_json"),
    ],
)
def test_a_body_changed_before_it_was_captured_is_named(signed, seen, expected):
    assert codes(http(headers(body=signed), seen)) == [expected]


def test_a_forgery_is_not_called_authentic_and_the_body_is_among_the_suspects():
    report = json.loads(run(http(body=BODY.replace(b":1,", b":9,")), "--json").stdout)

    assert not report["authentic"]
    assert "body" in report["findings"][0]["advice"]


def test_a_rotation_is_explained():
    assert codes(http(headers([SECRET, OTHER]))) == []
    assert codes(http(headers([OTHER, SECRET]))) == ["retiring_secret"]
    with_the_old = ["--computed", mac(OTHER).hex()]
    assert codes(http(), *with_the_old, secret=f"{SECRET},{OTHER}") == ["retired_secret"]
    assert codes(http(), *with_the_old, secret=OTHER) == ["retired_secret"]


def test_clock_skew_is_named_in_either_direction():
    assert codes(http(), at=T + 300) == codes(http(), at="2024-09-16 19:02:10+02:00") == []
    assert codes(http(), at=T + 301) == codes(http(), at=T - 301) == ["clock_skew"]
    assert "time zone" in " ".join(run(http(), at=T + 7200).stdout.split())
    assert codes(http(headers(t=int(time.time()) + 900)), at=None) == ["clock_skew"]
    assert "--received-at" in run(http(), at=None).stdout


def test_the_age_of_a_capture_does_not_distract_from_a_real_mistake():
    assert codes(http(), secret=SECRET[6:], at=None) == ["stripped_secret"]


def test_bad_headers_are_named():
    assert codes(http(headers() | {"X-Webhook-Id": ID[:-1] + "0"})) == ["id_mismatch"]
    assert codes(http(headers() | {"X-Webhook-Signature": "v1=é"})) == ["malformed_header"]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "no body"),
        (BODY, "only the body"),
        (b"{", "neither"),
        (http().decode().encode("utf-16"), "UTF-16"),
        (json.dumps({"headers": headers(), "body": json.loads(BODY)}), "re-serialised"),
        (b"x" * 3_000_000, "2 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_an_unusable_file_is_refused_with_the_cause(saved, cause):
    result = run(saved)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_a_truncated_signature_is_refused():
    assert "too short" in run(http(), "--computed", mac().hex()[:40]).stderr


def test_a_missing_secret_says_where_to_put_it():
    assert "WEBHOOK_SECRETS" in run(http(), secret=None).stderr
