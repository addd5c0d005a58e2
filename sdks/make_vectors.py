"""Print vectors.json. openssl computes every signature, so no verifier marks its own work."""

import base64
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Case = dict[str, Any]

NOW = 1726506130
ID = "6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f"
OTHER_ID = "0b7e4d52-91aa-4f03-b6c8-5d2e7a19c340"
NEW, OLD, STRANGER = (
    "whsec_" + base64.b64encode(bytes(range(start, start + 32))).decode() for start in (0, 224, 64)
)


def event(data: str) -> str:
    return (
        f'{{"id":"{ID}","specversion":"1.0","source":"/payments","type":"payment.captured",'
        '"time":"2024-09-16T17:02:09.789Z","datacontenttype":"application/json","version":1,'
        f'"data":{{"payment_id":"pay_1","amount":1999,"currency":"EUR"{data}}}}}'
    )


BODY = event("")
UNICODE = event(',"metadata":{"note":"Zoë paid 支付 💳","nul":"\\u0000"}')
NUMBERS = event(',"metadata":{"z":7615917337495251231,"a":10.10}')


def mac(key: bytes, message: str) -> bytes:
    command = ["openssl", "dgst", "-sha256", "-binary", "-mac", "HMAC", "-macopt"]
    return subprocess.check_output([*command, f"hexkey:{key.hex()}"], input=message.encode())  # noqa: S603


def v1(secret: str = NEW, timestamp: int = NOW, body: str = BODY) -> str:
    return "v1=" + mac(secret.encode(), f"t={timestamp}.{body}").hex()


def ed25519(seed: int, *command: str, message: str = "") -> bytes:
    """Run openssl with a private key of 32 equal bytes, in the DER wrapping that it reads."""
    with tempfile.TemporaryDirectory() as folder:
        key = bytes.fromhex("302e020100300506032b657004220420") + bytes([seed] * 32)
        Path(folder, "key").write_bytes(key)
        Path(folder, "message").write_text(message)
        return subprocess.check_output(["openssl", *command], cwd=folder)  # noqa: S603, S607


def public_key(seed: int = 1) -> str:
    der = ed25519(seed, "pkey", "-inform", "DER", "-in", "key", "-pubout", "-outform", "DER")
    return "whpk_" + base64.b64encode(der[-32:]).decode()


def v1a(seed: int = 1, timestamp: int = NOW, body: str = BODY) -> str:
    command = ("pkeyutl", "-sign", "-rawin", "-keyform", "DER", "-inkey", "key", "-in", "message")
    signature = ed25519(seed, *command, message=f"{ID}.{timestamp}.{body}")
    return f"v1a,{base64.b64encode(signature).decode()}"


def decoded(secret: str) -> bytes:
    return base64.b64decode(secret.removeprefix("whsec_"))


def signing(name: str, secrets: list[str], body: str, timestamp: int = NOW) -> Case:
    standard = (mac(decoded(secret), f"{ID}.{timestamp}.{body}") for secret in secrets)
    return {
        "name": name,
        "secrets": secrets,
        "id": ID,
        "timestamp": timestamp,
        "body": body,
        "signature": ",".join([f"t={timestamp}", *(v1(key, timestamp, body) for key in secrets)]),
        "standard_signature": " ".join(f"v1,{base64.b64encode(raw).decode()}" for raw in standard),
    }


def secret(value: str, expires_at: int | None = None) -> Case:
    return {"value": value, "expires_at": expires_at}


def case(name: str, error: str | None, *, body: str = BODY, at: int = NOW, **changes: Any) -> Case:
    """A delivery signed at `at`, with any of id, timestamp, signature and secrets replaced."""
    headers = {
        "X-Webhook-Id": changes.get("id", ID),
        "X-Webhook-Timestamp": changes.get("timestamp", str(at)),
        "X-Webhook-Signature": changes.get("signature", f"t={at},{v1(NEW, at, body)}"),
        "webhook-signature": changes.get("standard"),
    }
    spell = changes.get("spell", str)
    return {
        "name": name,
        "now": NOW,
        "secrets": changes.get("secrets", [secret(NEW)]),
        "headers": {spell(key): value for key, value in headers.items() if value is not None},
        "body": body,
        "id": None if error else ID,
        "error": error,
    }


UNPREFIXED = NEW.removeprefix("whsec_")
T = f"t={NOW}"
GOOD = f"{T},{v1()}"
BOTH = f"{GOOD},{v1(OLD)}"
ONLY_OLD = f"{T},{v1(OLD)}"
MISMATCH, MALFORMED = "signature_mismatch", "malformed_header"
UNTIMELY, BAD_SECRET = "timestamp_out_of_range", "invalid_secret"

SIGNING = [
    signing("the documented example", [NEW], f'{{"id":"{ID}"}}'),
    signing("a whole event", [NEW], BODY),
    signing("a rotation puts the new secret first", [NEW, OLD], BODY),
    signing("text outside ASCII", [NEW], UNICODE),
    signing("numbers that a float would change", [OLD], NUMBERS),
    signing("a time after 2038", [NEW], BODY, 4102444800),
    signing("a base64 secret from another system", [UNPREFIXED], BODY),
]

GOOD_CASES = [
    case("the documented example", None, body=f'{{"id":"{ID}"}}'),
    case("a whole event", None),
    case("text outside ASCII", None, body=UNICODE),
    case("numbers that a float would change", None, body=NUMBERS),
    case("lower-case header names", None, spell=str.lower),
    case("upper-case header names", None, spell=str.upper),
    case("upper-case hex", None, signature=f"{T},v1={v1()[3:].upper()}"),
    case("spaces around values", None, id=f" {ID}\t", signature=f" {T}, {v1()} "),
    case("t after v1", None, signature=f"{v1()},{T}"),
    case("a scheme from the future beside v1", None, signature=f"{T},v2=AbC=,{v1()}"),
    case("junk beside a good v1", None, signature=f"{T},v1=bad,v1=,v1=é,x,{v1()}"),
    case("a header of 4096 characters", None, signature=f"{GOOD},x=".ljust(4096, "x")),
    case("a secret read with its line break", None, secrets=[secret(f" {NEW}\r\n")]),
    case(
        "a base64 secret from another system is not decoded",
        None,
        secrets=[secret(UNPREFIXED)],
        signature=f"{T},{v1(UNPREFIXED)}",
    ),
    case("300 s old", None, at=NOW - 300),
    case("300 s ahead", None, at=NOW + 300),
]

ALTERED = [
    case("one byte of the body", MISMATCH, body=BODY.replace("1999", "9999"), signature=GOOD),
    case("a line break after the body", MISMATCH, body=BODY + "\n", signature=GOOD),
    case("the body serialised again", MISMATCH, body=json.dumps(json.loads(BODY)), signature=GOOD),
    case("a body that is not JSON", MISMATCH, body=f'{{"id":"{ID}",', signature=GOOD),
    case("a refreshed timestamp", MISMATCH, signature=f"{T},{v1(NEW, NOW - 900)}"),
    case("the last digit", MISMATCH, signature=f"{GOOD[:-1]}{int(GOOD[-1], 16) ^ 1:x}"),
    case("another endpoint's secret", MISMATCH, signature=f"{T},{v1(STRANGER)}"),
    case("forged and also stale", MISMATCH, at=NOW - 900, secrets=[secret(STRANGER)]),
    case(
        "signed without the t= prefix",
        MISMATCH,
        signature=f"{T},v1={mac(NEW.encode(), f'{NOW}.{BODY}').hex()}",
    ),
    case(
        "signed with the decoded secret",
        MISMATCH,
        signature=f"{T},v1={mac(decoded(NEW), f'{T}.{BODY}').hex()}",
    ),
]

ROTATED = [
    case("both signatures, only the old secret", None, signature=BOTH, secrets=[secret(OLD)]),
    case("both signatures, only the new secret", None, signature=BOTH),
    case("both signatures, neither secret", MISMATCH, signature=BOTH, secrets=[secret(STRANGER)]),
    case("the old signature after its secret was removed", MISMATCH, signature=ONLY_OLD),
    *(
        case(name, error, signature=signature, secrets=[secret(NEW), secret(OLD, expiry)])
        for name, error, signature, expiry in [
            ("the old secret with no expiry", None, ONLY_OLD, None),
            ("the old secret a second before its expiry", None, ONLY_OLD, NOW + 1),
            ("the old secret at its expiry", MISMATCH, ONLY_OLD, NOW),
            ("the old secret expired in 1970", MISMATCH, ONLY_OLD, 0),
            ("the new secret after the old one's expiry", None, BOTH, NOW - 1),
        ]
    ),
    case(
        "backdated to before the expiry",
        MISMATCH,
        at=NOW - 60,
        secrets=[secret(OLD), secret(NEW, NOW - 30)],
    ),
]

SWAPPED = [
    case("another event's id", "id_mismatch", id=OTHER_ID),
    case("the id in upper case", "id_mismatch", id=ID.upper()),
    case("the id only later in the body", "id_mismatch", body=f'{{"a":{{"id":"{ID}"}}}}'),
    case("the id as a prefix of the body's", "id_mismatch", body=f'{{"id":"{ID}0"}}'),
    case("caught before parsing", "id_mismatch", id=OTHER_ID, body=f'{{"id":"{ID}",'),
]

MALFORMED_CASES = [
    *(
        case(name, MALFORMED, signature=signature)
        for name, signature in {
            "no signature header": None,
            "an empty signature header": "",
            "no t": v1(),
            "two t": f"{T},{GOOD}",
            "the signature header twice": f"{GOOD}, {GOOD}",
            "no v1": T,
            "an empty v1": f"{T},v1=",
            "a v1 outside ASCII": f"{T},v1=é",
            "a v1 of 64 letters that are not hex": f"{T},v1={'z' * 64}",
            "a short v1": GOOD[:-2],
            "a long v1": GOOD + "00",
            "a line break after v1": GOOD + "\n",
            "only another scheme": GOOD.replace("v1=", "v0="),
            "semicolons": GOOD.replace(",", ";"),
            "a header of 4097 characters": f"{GOOD},x=".ljust(4097, "x"),
            "a thousand v1 values": GOOD + ",v1=00" * 999,
        }.items()
    ),
    *(
        case(f"t {name}", MALFORMED, timestamp=t, signature=f"t={t},{v1()}")
        for name, t in {
            "empty": "",
            "a word": "soon",
            "negative": f"-{NOW}",
            "with a plus": f"+{NOW}",
            "with a leading zero": f"0{NOW}",
            "with a fraction": f"{NOW}.0",
            "in milliseconds": f"{NOW}000",
            "past 64 bits": "9" * 30,
            "in Arabic-Indic digits": "".join(chr(0x660 + int(digit)) for digit in str(NOW)),
        }.items()
    ),
    case("no timestamp header", MALFORMED, timestamp=None),
    case("a timestamp header that differs from t", MALFORMED, timestamp=str(NOW + 1)),
    case("no id header", MALFORMED, id=None),
    case("an id that is not a UUID", MALFORMED, id="evt_1"),
    case("an id that runs on into the body", MALFORMED, id=f'{ID}","specversion'),
    case("a line break after the id", MALFORMED, id=ID + "\n"),
    case("a signed body that is not JSON", "malformed_body", body=f'{{"id":"{ID}",'),
    case("a signed body with NaN", "malformed_body", body=event(',"fee":NaN')),
]

MISUSED = [
    case("no secrets", BAD_SECRET, secrets=[]),
    case("an empty secret", BAD_SECRET, secrets=[secret("")], signature=f"{T},{v1(chr(0))}"),
    case("a blank secret beside a good one", BAD_SECRET, secrets=[secret(NEW), secret(" \n")]),
    case("two secrets in one string", BAD_SECRET, secrets=[secret(f"{NEW},{OLD}")]),
    case("every secret expired", BAD_SECRET, secrets=[secret(NEW, NOW - 1)]),
    case("a body that was already read", "body_not_raw", body="", signature=GOOD),
]

PUBLIC = [secret(public_key())]
ED25519 = [
    case("a whole event", None, secrets=PUBLIC, standard=f"v1,{'A' * 43}= {v1a()}"),
    case("text outside ASCII", None, secrets=PUBLIC, body=UNICODE, standard=v1a(body=UNICODE)),
    case("a rotation, with the old key", None, secrets=PUBLIC, standard=f"{v1a(2)} {v1a()}"),
    case(
        "junk beside a good v1a", None, secrets=PUBLIC, standard=f"v1a, v1a,{'/' * 85}w== {v1a()}"
    ),
    case("a secret beside the key", None, secrets=[*PUBLIC, secret(NEW)]),
    case("another endpoint's key", MISMATCH, secrets=PUBLIC, standard=v1a(2)),
    case("an altered body", MISMATCH, secrets=PUBLIC, body=UNICODE, standard=v1a()),
    case("a refreshed timestamp", MISMATCH, secrets=PUBLIC, standard=v1a(timestamp=NOW - 900)),
    case("another id", MISMATCH, secrets=PUBLIC, id=OTHER_ID, standard=v1a()),
    case("no v1a", MISMATCH, secrets=PUBLIC),
    case(
        "an HMAC keyed with the key", MISMATCH, secrets=PUBLIC, signature=f"{T},{v1(public_key())}"
    ),
    case("301 s old", UNTIMELY, secrets=PUBLIC, at=NOW - 301, standard=v1a(timestamp=NOW - 301)),
    case(
        "a key that was cut short", BAD_SECRET, secrets=[secret(public_key()[:-4])], standard=v1a()
    ),
    case("an expired key", BAD_SECRET, secrets=[secret(public_key(), NOW)], standard=v1a()),
]


def data_alone(
    name: str, error: str | None, whole: str = BODY, signed: str = "", **changes: Any
) -> Case:
    """The event `whole` as a compatibility profile sends it, with the signatures of `signed`."""
    start, key, rest = whole.partition('"data":')
    at, signed = changes.get("at", NOW), signed or whole
    made = case(name, error, body=rest[:-1], **changes)
    envelope = changes.get("envelope", base64.b64encode((start + key).encode()).decode())
    signatures = f"t={at},{v1(NEW, at, signed)}, {v1a(1, at, signed)}"
    added = {
        "X-Webhook-Envelope": envelope,
        "X-Webhook-Envelope-Signature": changes.get("envelope_signature", signatures),
    }
    made["headers"] |= {header: value for header, value in added.items() if value is not None}
    return made if error else {**made, "event": whole}


DATA_ALONE = [
    data_alone("a whole event", None),
    data_alone("text outside ASCII", None, UNICODE),
    data_alone("data with an id of its own", None, BODY.replace('"payment_id"', '"id"')),
    data_alone("a public key", None, secrets=PUBLIC),
    data_alone("another id in the header", "id_mismatch", id=OTHER_ID),
    data_alone("another id in both", MISMATCH, BODY.replace(ID, OTHER_ID), BODY, id=OTHER_ID),
    data_alone("another type", MISMATCH, BODY.replace("captured", "failed"), BODY),
    data_alone("altered data", MISMATCH, BODY.replace("1999", "9999"), BODY),
    data_alone("another endpoint's secret", MISMATCH, secrets=[secret(STRANGER)]),
    data_alone("301 s old", UNTIMELY, at=NOW - 301),
    data_alone("no envelope", "id_mismatch", envelope=None),
    data_alone("an envelope that is not base64", MALFORMED, envelope="{}"),
    data_alone("no signature of the envelope", MALFORMED, envelope_signature=None),
]

GROUPS = {
    "good": GOOD_CASES,
    "altered": ALTERED,
    "stale": [case("301 s old", UNTIMELY, at=NOW - 301), case("from 1970", UNTIMELY, at=0)],
    "future": [
        case("301 s ahead", UNTIMELY, at=NOW + 301),
        case("2^32 s ahead", UNTIMELY, at=NOW + 2**32),
        case("the largest t", UNTIMELY, at=10**12 - 1),
    ],
    "rotated": ROTATED,
    "ed25519": ED25519,
    "swapped": SWAPPED,
    "data": DATA_ALONE,
    "malformed": MALFORMED_CASES,
    "misused": MISUSED,
}

if __name__ == "__main__":
    verifying = [
        {**one, "name": f"{group}: {one['name']}"} for group in GROUPS for one in GROUPS[group]
    ]
    print(json.dumps({"signing": SIGNING, "verifying": verifying}, indent=2))
