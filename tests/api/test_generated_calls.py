"""schemathesis against our own document: no 500, and no answer outside the schema.

Calls go to the WSGI application in this process. Every `url` is replaced with the test's receiver
and no name resolves, so nothing can be sent to a generated address.
"""

from contextlib import contextmanager
from dataclasses import asdict
from uuid import UUID

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from merchants import api_keys, audit
from tests.api.calls import PLATFORM, event
from tests.api.test_isolation import CALLS
from tests.steps import recovery_job
from tests.withdrawals.steps import withdraw
from webhooks.contract import compatibility
from webhooks.deliveries import stops
from webhooks.models import Delivery, Endpoint
from webhooks.support import leaving

EXAMPLES = 10
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
ROUTES = [call for call in CALLS if call[1].startswith("/v1/") and call[1][-1] != "/"]


@pytest.fixture
def application(db, monkeypatch):
    # Django would close the connection around each request, and end the test's transaction.
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    return get_wsgi_application()


@pytest.fixture
def real(endpoint, receiver, publish, dispatch):
    """Values that a generator cannot guess. Without them it would only ever see refusals."""
    receiver.answer(500, 200)
    event_id = publish().id
    dispatch()
    if connection.vendor == "postgresql":
        # The dispatcher's limit would last for all of the test's transaction, and generating idles.
        connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    return {
        "merchant": "acme",
        "merchant_id": "acme",
        "endpoint_id": str(endpoint.id),
        "event_id": str(event_id),
        "delivery_id": str(Delivery.objects.get().id),
        "job_id": str(recovery_job(endpoint)),
        "type": "payment.captured",
        "event_type": "payment.captured",
        "version": 2,
        "schema": {"type": "object"},
        "example": {},
        "id": "shop-1",
        "name": "Corner Shop",
        "email": "dev@shop.example",
        "since": str(timezone.now().date()),
    }


def with_real_values(generated, real):
    if not isinstance(generated, dict):
        return generated
    values = {name: real.get(name, value) for name, value in generated.items()}
    if isinstance(values.get("data"), dict):
        values["data"] = {**values["data"], **event()["data"]}
    if isinstance(values.get("events"), list):
        values["events"] = [with_real_values(item, real) for item in values["events"]]
    if "dry_run" in values:
        # The schema cannot say that a withdrawal needs either a range or ids.
        return {"ids": [real["event_id"]], "reason": "A test", "dry_run": values["dry_run"]}
    return values


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_every_answer_is_in_the_schema(
    application, openapi, real, merchant, platform, shop, receiver, looked_up, method, path
):
    owner = None if path.startswith(f"{PLATFORM}/keys") else merchant
    real["key_id"] = str(api_keys.issue(audit.SYSTEM, owner)[0].id)
    if path.endswith("/erasure"):
        leaving.delete(audit.SYSTEM, merchant.id)
    if "/profiles/" in path:
        real |= {"name": "stripe", **asdict(compatibility.SHIPPED["stripe"])}
    if method == "DELETE" and "/versions/" in path:
        real |= {"type": "payment.failed", "version": 1}
    if "/stops/" in path:
        real["stop_id"] = str(stops.create(audit.SYSTEM, "A test", type="payment.failed").id)
    if "/withdrawals" in path:
        real["withdrawal_id"] = str(withdraw(UUID(real["event_id"])).id)
    token = (platform if path.startswith(PLATFORM) else shop).token
    operation = schemathesis.openapi.from_dict(openapi)[path][method]
    statuses = set()

    def check(case):
        case.path_parameters = with_real_values(case.path_parameters, real)
        if isinstance(case.body, dict) and "url" in case.body:
            case.body["url"] = receiver.url()
        with undone():
            response = case.call(app=application, headers={"Authorization": f"Bearer {token}"})
            assert set(Endpoint.objects.values_list("url", flat=True)) == {receiver.url()}
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    @seed(2026)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
    def check_as_generated_and_with_real_values(case):
        check(case)
        case.body, case.query = (with_real_values(part, real) for part in (case.body, case.query))
        check(case)

    check_as_generated_and_with_real_values()

    assert not looked_up
    assert min(statuses) < 300
