"""During an upgrade, a publish to one release is a repeat to the other."""

from uuid import uuid4

from testbed import Stack, payment, production_environment
from testbed.releases import FORMAT_2, check_out


def test_each_release_knows_the_others_ids_and_keys(postgres, redis_server, ca, tmp_path):
    environment = production_environment(postgres.create_database(), redis_server.url(), ca)
    with Stack(environment, check_out(FORMAT_2, tmp_path)) as old, Stack(environment) as new:
        old.start("web")
        merchant = old.platform.create_merchant()
        new.start("web")
        new.use_platform_key(old.platform.key)

        for first, second in ((old.platform, new.platform), (new.platform, old.platform)):
            for names in ([], ["id"], ["idempotency_key"], ["id", "idempotency_key"]):
                event = merchant.event(**{name: str(uuid4()) for name in names})
                id = first.post("/events", **event)["id"]

                for repeat in [event | {"id": id}, *([event] if names else [])]:
                    assert second.post("/events", **repeat)["id"] == id
                other = event | {"id": id, "data": payment()}
                assert second.request("POST", "/events", json=other).status_code == 409

        assert new.query("SELECT count(*) FROM webhooks_event") == [(8,)]
