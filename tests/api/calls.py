"""Calling the API in this process, with a key."""

import json
from urllib.parse import urlencode

from django.test import Client

PLATFORM = "/v1/platform"
MERCHANT = "/v1/merchants/webhooks"


class Caller:
    def __init__(self, prefix, token, **headers):
        self.prefix, self.token, self.headers = prefix, token, headers

    def acting_for(self, merchant_id):
        return Caller(MERCHANT, self.token, merchant_id=merchant_id)

    def send(self, method, path, body=b"", content_type="application/json", **headers):
        """`body` is sent as it is when it is text or bytes, and otherwise as JSON."""
        if not isinstance(body, str | bytes):
            body = json.dumps(body)
        if self.token:
            headers = {"authorization": f"Bearer {self.token}", **headers}
        url = path if "://" in path else self.prefix + path
        return Client().generic(method, url, body, content_type, headers=self.headers | headers)

    def get(self, path, **query):
        return self.send("GET", f"{path}?{urlencode(query)}" if query else path)

    def post(self, path, **fields):
        return self.send("POST", path, fields)

    def patch(self, path, **fields):
        return self.send("PATCH", path, fields)

    def put(self, path, **fields):
        return self.send("PUT", path, fields)

    def delete(self, path):
        return self.send("DELETE", path)

    def results(self, path, **query):
        return answer(self.get(path, **query))["results"]

    def ids(self, path, **query):
        return [row["id"] for row in self.results(path, **query)]


def answer(response, status=200):
    assert response.status_code == status, response.content
    assert response["Content-Type"] == "application/json"
    return response.json()


def refusal(response, status=400, field=None):
    """Check that it is a problem document about `field`, and return its detail."""
    assert response.status_code == status, response.content
    assert response["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem.get("field")) == (status, field), problem
    return problem["detail"]


def event(**fields):
    payment = {"payment_id": "pay_1", "amount": 4999, "currency": "EUR"}
    return {"merchant": "acme", "type": "payment.captured", "data": payment, **fields}
