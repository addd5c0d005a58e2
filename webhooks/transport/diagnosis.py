"""Why a request got no answer, in words that tell a merchant what to fix."""

import errno
from http import HTTPStatus

import pycurl

from webhooks.contract.outcomes import Outcome
from webhooks.transport.exchange import Exchange, Target

Diagnosis = tuple[Outcome, str]

_OUR_ERRORS = {
    pycurl.E_FAILED_INIT,
    pycurl.E_OUT_OF_MEMORY,
    pycurl.E_SSL_CACERT_BADFILE,
    pycurl.E_ABORTED_BY_CALLBACK,
}
_OUR_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM}
_TLS_ERRORS = {pycurl.E_SSL_CONNECT_ERROR, pycurl.E_PEER_FAILED_VERIFICATION}

_UNTRUSTED = (
    "The TLS certificate's issuer is not trusted. Use a certificate from a public authority, and "
    "send its intermediate certificates with it."
)
_CLIENT_REFUSED = "The server refused the endpoint's client certificate. Have it trust the issuer."
_OLD_TLS = "The server does not offer TLS 1.3, the only version we use. Enable it."
_WEAK_TLS = (
    "The server offers neither TLS 1.3 nor TLS 1.2 with a cipher that we accept. Enable TLS 1.3, "
    "or else ECDHE with AES-GCM."
)
TLS_1_2_IS_OVER: Diagnosis = (
    Outcome.TLS,
    "The endpoint's time on TLS 1.2 is over, and the server does not offer TLS 1.3. Enable it.",
)
_WRONG_NAME = "The TLS certificate is not for the name {host}. Get one that covers it."
# By a phrase of OpenSSL's or libcurl's message; the first match wins.
_TLS_ADVICE = {
    "alert unknown ca": _CLIENT_REFUSED,
    "alert bad certificate": _CLIENT_REFUSED,
    "alert certificate expired": "The endpoint's client certificate has expired. Replace it.",
    "certificate has expired": "The TLS certificate has expired. Renew it.",
    "not yet valid": "The TLS certificate is not valid yet. Check its start date.",
    "subject name": _WRONG_NAME,
    "does not match": _WRONG_NAME,
    "issuer certificate": _UNTRUSTED,
    "self-signed": _UNTRUSTED,
    "protocol version": _OLD_TLS,
    "unsupported protocol": _OLD_TLS,
    "wrong version number": "Port {port} does not speak TLS. Check the URL's port.",
    "certificate required": "The server demands a TLS client certificate. Add one to the endpoint.",
}


def interrupted(reason: str) -> Diagnosis:
    return Outcome.INTERRUPTED, reason


def frozen_proxy() -> Diagnosis:
    return interrupted("The egress proxy stopped answering.")


def late_addresses() -> Diagnosis:
    return interrupted("It timed out after waiting long for a name look-up.")


def no_such_name(host: str) -> Diagnosis:
    return Outcome.DNS, (
        f"The name {host} could not be resolved. Check its spelling and its DNS records."
    )


def failed_look_up(host: str) -> Diagnosis:
    return Outcome.DNS, (
        f"The DNS look-up of {host} failed or timed out. Check its name servers, and its DNSSEC "
        "records if it has any."
    )


def blocked(target: Target) -> Diagnosis:
    if target.scheme != "https":
        return Outcome.BLOCKED_ADDRESS, "Plain HTTP is not allowed there. Use an https:// URL."
    # The addresses are left out, or merchants could read our internal DNS through this message.
    return Outcome.BLOCKED_ADDRESS, (
        f"{target.host} is not a public address, so we did not connect. Point it at a public one."
    )


def no_tunnel(target: Target, status: int) -> Diagnosis:
    if status in (HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, HTTPStatus.UNAUTHORIZED):
        return interrupted("The egress proxy refused our login.")
    return Outcome.CONNECTION, (
        f"Our proxy could not connect to {target.host} port {target.port}, and answered {status}. "
        "Check that the server is running and that its firewall lets us in."
    )


def of_transfer(target: Target, code: int, detail: str, os_error: int, at: Exchange) -> Diagnosis:
    """From libcurl's error code and message, and the phases that `at` shows to be finished."""
    if code in _OUR_ERRORS or os_error in _OUR_ERRNOS:
        return interrupted(detail)
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return Outcome.TIMEOUT, f"Timed out after 5 s {_waiting_for(target, at)}"
    advice = next((text for phrase, text in _TLS_ADVICE.items() if phrase in detail), None)
    # Many servers refuse a version or a cipher with a vague alert, or just hang up.
    no_agreement = advice is _OLD_TLS or (advice is None and code == pycurl.E_SSL_CONNECT_ERROR)
    if no_agreement and target.tls_1_2_ends_at:
        return (Outcome.TLS, _WEAK_TLS) if target.allows_tls_1_2(at.started_at) else TLS_1_2_IS_OVER
    if advice:
        return Outcome.TLS, advice.format(host=target.host, port=target.port)
    if code in _TLS_ERRORS:
        printable = "".join(filter(str.isprintable, detail))
        return Outcome.TLS, f"The TLS handshake failed; we need TLS 1.3. Detail: {printable}"
    if code == pycurl.E_COULDNT_CONNECT:
        how = "was refused" if os_error == errno.ECONNREFUSED else "could not be made"
        return Outcome.CONNECTION, (
            f"The connection to {target.host} port {target.port} {how}. Check that the server is "
            "running and that its firewall lets us in."
        )
    if code in (pycurl.E_GOT_NOTHING, pycurl.E_RECV_ERROR, pycurl.E_SEND_ERROR, pycurl.E_OK):
        return Outcome.CONNECTION, (
            "The server closed the connection without a complete answer. Look for a crash in its "
            "log, or for a proxy that drops requests."
        )
    return Outcome.CONNECTION, "The answer was not valid HTTP. Check what listens on that port."


def _waiting_for(target: Target, at: Exchange) -> str:
    if at.connect_ms is None:
        return f"connecting to {target.host} port {target.port}. Check the firewall."
    if at.tls_ms is None and target.scheme == "https":
        return "in the TLS handshake. Check that the server is not overloaded."
    return "waiting for the answer. Answer 2xx first, and do slow work afterwards."
