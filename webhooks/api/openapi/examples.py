"""An example of each body, by the name of its schema. Tests check them against those schemas."""

from typing import Any

from django.conf import settings

_TIME = "2026-04-17T12:34:56.789000Z"
_ENDPOINT_ID = "0b6f5c1e-8a47-4d0c-9d55-7c1f2f6a9e10"
_EVENT_ID = "6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f"
_DELIVERY_ID = "019d9b6f-6a95-7b3e-9c41-5d2f8e7a1b60"
_KEY_ID = "key_5f2c9d0e7b3a4c18"
_SECRET = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="  # noqa: S105 - bytes 0 to 31
_URL = "https://shop.example/webhooks"

_PAYMENT = {"payment_id": "pay_1042", "amount": 4999, "currency": "EUR", "order_id": "A-1042"}
_NEW_EVENT = {
    "merchant": "shop-1",
    "type": "payment.captured",
    "idempotency_key": "capture_7731",
    "data": _PAYMENT,
}
_NEW_STOP = {"reason": "Checkout 4.2 publishes wrong captures", "type": "payment.captured"}
_RECEIPT = {"id": _EVENT_ID, "deliveries": 1}
_MERCHANT = {"id": "shop-1", "name": "Corner Shop", "email": "developers@shop.example"}
_KEY = {
    "id": "c2d7a4b8-51e3-4f69-8b0a-93e6d1c7f245",
    "name": "checkout",
    "last_four": "9c1d",
    "scopes": ["read", "manage"],
    "read_only": False,
    "expires_at": None,
    "created_at": _TIME,
    "last_used_at": None,
    "revoked_at": None,
}
_FILTERS = [{"field": "currency", "op": "in", "value": ["EUR", "GBP"]}]
_ENDPOINT = {
    "id": _ENDPOINT_ID,
    "url": _URL,
    "status": "ACTIVE",
    "mode": "live",
    "events": ["payment.*"],
    "versions": {"payment.captured": 1, "payment.failed": 1},
    "filters": _FILTERS,
    "held_types": [],
    "last_miss": None,
    "description": "Order fulfilment",
    "enabled": True,
    "disabled_by": None,
    "paused_since": None,
    "suspended_at": None,
    "suspended_for": None,
    "rate_limit": 500,
    "ordered": False,
    "children": False,
    "secret_rotation": 172800,
    "key_id": _KEY_ID,
    "previous_expires_at": None,
    "header_names": ["X-Gateway-Key"],
    "client_certificate": None,
    "trusted_root": None,
    "jwt": False,
    "oauth": None,
    "ed25519": False,
    "public_key": None,
    "profile": None,
    "tls_1_2_until": None,
    "content_type": "application/json",
    "created_at": _TIME,
}
_ATTEMPT = {
    "number": 1,
    "probe": False,
    "refunded": False,
    "outcome": "delivered",
    "status_code": 200,
    "error": None,
    "started_at": _TIME,
    "duration_ms": 84,
    "dns_ms": 2.1,
    "connect_ms": 14.0,
    "tls_ms": 18.6,
    "first_byte_ms": 48.9,
    "url": _URL,
    "request_headers": {"X-Webhook-Id": _EVENT_ID, "X-Webhook-Event": "payment.captured"},
    "response_headers": {"Content-Type": "text/plain"},
    "response_excerpt": "ok",
}
_DELIVERY = {
    "id": _DELIVERY_ID,
    "event_id": _EVENT_ID,
    "event_merchant_id": "shop-1",
    "endpoint_id": _ENDPOINT_ID,
    "version": 1,
    "status": "DELIVERED",
    "reason": None,
    "trigger": "publish",
    "attempt_count": 1,
    "waiting_for": None,
    "held_by_platform": False,
    "next_attempt_at": None,
    "created_at": _TIME,
    "settled_at": _TIME,
}
_PAYLOAD = {
    "id": _EVENT_ID,
    "specversion": "1.0",
    "source": settings.WEBHOOKS_EVENT_SOURCE,
    "type": "payment.captured",
    "time": "2026-04-17T12:34:56.789Z",
    "datacontenttype": "application/json",
    "version": 1,
    "data": _PAYMENT,
}

BY_SCHEMA: dict[str, dict[str, Any]] = {
    "NewEvent": _NEW_EVENT,
    "NewEvents": {"events": [_NEW_EVENT]},
    "Receipt": _RECEIPT,
    "NewStop": _NEW_STOP,
    "Stop": {
        "id": "9a41c3d7-2e58-4b06-a7f9-64d0b81e5c32",
        **_NEW_STOP,
        "merchant": None,
        "waiting": 5000,
        "created_by": "on-call (…9c1d)",
        "created_at": _TIME,
    },
    "NewMerchant": _MERCHANT,
    "PatchedMerchantChange": {"email": "on-call@shop.example"},
    "Merchant": {
        **_MERCHANT,
        "parent": None,
        "notice_addresses": [],
        "endpoint_limit": 20,
        "created_at": _TIME,
    },
    "NewKey": {"name": "checkout"},
    "Key": _KEY,
    "IssuedKey": {**_KEY, "key": "whmk_…9c1d"},
    "NewPortalLink": {"user": "developers@shop.example"},
    "PortalLink": {"url": "https://webhooks.example/portal/enter/#whpl_3f9a", "expires_at": _TIME},
    "NewNoticeAddresses": {"addresses": ["on-call@shop.example"]},
    "NewProfile": {
        "signature_header": "X-Shop-Signature",
        "signed_string": "{timestamp}:{body}",
        "timestamp_header": "X-Shop-Timestamp",
    },
    "NewOAuthClient": {
        "token_url": "https://login.shop.example/oauth/token",
        "client_id": "payments",
        "client_secret": "…",
    },
    "NewEndpoint": {"url": _URL, "events": ["payment.*"], "description": "Order fulfilment"},
    "PatchedEndpointSettings": {"enabled": False},
    "Endpoint": _ENDPOINT,
    "RegisteredEndpoint": {**_ENDPOINT, "secret": _SECRET},
    "Predicate": _FILTERS[0],
    "NewFilterTrial": {"filters": [{"field": "amount", "op": "gt", "value": 10000}]},
    "Verdict": {
        "event_id": _EVENT_ID,
        "type": "payment.captured",
        "accepted_at": _TIME,
        "version": 1,
        "passes": False,
        "excluded_by": "amount is above 10000",
    },
    "NewVersion": {
        "description": "Money has gone back to the payer.",
        "schema": {
            "type": "object",
            "required": ["refund_id"],
            "properties": {"refund_id": {"type": "string"}},
        },
        "example": {"refund_id": "re_1042"},
    },
    "NewRotation": {"overlap_seconds": 3600},
    "Rotation": {
        "secret": _SECRET,
        "key_id": _KEY_ID,
        "public_key": None,
        "previous_expires_at": _TIME,
    },
    "Statistics": {
        "since": "2026-04-16T12:30:00Z",
        "attempts": 1250,
        "success_rate": 0.992,
        "latency_ms": {"p50": 71, "p90": 180, "p95": 236, "p99": 940},
        "failures": {"server_error": 8, "timeout": 2},
        "backlog": {"pending": 1, "held": 0, "oldest_at": _TIME},
    },
    "NewSample": {"event_type": "payment.captured"},
    "Sample": {"ok": True, "attempt": _ATTEMPT},
    "NewVerification": {"endpoint_id": _ENDPOINT_ID},
    "Verification": {
        "ok": True,
        "status": "ACTIVE",
        "released": 312,
        "dead": 4,
        "dead_since": _TIME,
        "attempt": _ATTEMPT,
    },
    "NewRecovery": {"since": "2026-04-17T09:00:00Z"},
    "Recovery": {"deliveries": 4},
    "Job": {
        "id": "5e0c7b52-94d1-4a3f-b8e6-2f71c9a04d38",
        "status": "RUNNING",
        "total": 48000,
        "examined": 12000,
        "deliveries": 11420,
        "withdrawn": 0,
        "error": None,
        "created_at": _TIME,
        "finished_at": None,
    },
    "NewWithdrawal": {
        "since": "2026-04-17T09:00:00Z",
        "until": "2026-04-17T09:20:00Z",
        "type": "payment.captured",
        "reason": "Release 412 published authorisations as captures.",
        "expected": 5000,
    },
    "WithdrawalPreview": {
        "events": 5000,
        "delivered": 1210,
        "in_feed": 64,
        "merchants": 380,
        "already_withdrawn": 0,
    },
    "NewRedelivery": {"endpoint_id": _ENDPOINT_ID},
    "Redelivery": {"delivery_ids": [_DELIVERY_ID]},
    "Event": {
        "id": _EVENT_ID,
        "merchant_id": "shop-1",
        "type": "payment.captured",
        "test": False,
        "subject": None,
        "payment_id": "pay_1042",
        "order_id": "A-1042",
        "external_id": None,
        "accepted_at": _TIME,
        "withdrawn_at": None,
        "payload": _PAYLOAD,
        "payloads": {"1": _PAYLOAD},
        "misses": [],
    },
    "AuditPage": {
        "results": [
            {
                "id": 4182,
                "created_at": _TIME,
                "actor_kind": "staff",
                "actor": "support-1",
                "action": "payload.read",
                "merchant_id": "shop-1",
                "target": _EVENT_ID,
                "detail": {"via": "admin event", "events": [_EVENT_ID]},
            }
        ],
        "cursor": "AAZPpykc3ggx1Qm0",
        "next": None,
    },
    "FeedPage": {
        "results": [
            {
                "id": _EVENT_ID,
                "type": "payment.captured",
                "version": 1,
                "test": False,
                "accepted_at": _TIME,
                "payload": _PAYLOAD,
            }
        ],
        "cursor": "AAZPpykc3ggABk1LrTqeCAAGT6cpHN4Ix1Qm0g",
        "more": False,
    },
    "NewFeedSample": {"event_type": "payment.captured"},
    "Attempt": _ATTEMPT,
    "Delivery": _DELIVERY,
    "DeliveryDetail": {**_DELIVERY, "payload": _PAYLOAD, "attempts": [_ATTEMPT]},
    "SourceAddresses": {"addresses": ["203.0.113.16/29"]},
    "KeySet": {
        "keys": [
            {"kid": "jwk_3c9a", "kty": "EC", "crv": "P-256", "alg": "ES256", "x": "…", "y": "…"}
        ]
    },
    "Problem": {
        "type": "about:blank",
        "title": "Bad Request",
        "status": 400,
        "detail": "url: must start with https://.",
        "field": "url",
    },
}
