import json

import pytest

from webhooks.publishing.task_queue import unread_lists


def event(number):
    return json.dumps({"merchant": "shop", "type": "payment.captured", "data": {"n": number}})


@pytest.fixture
def client(redis_server):
    with redis_server.client() as client:
        yield client


def test_a_list_is_reported_only_while_its_oldest_task_stays(client):
    search = unread_lists.Search(read=["webhooks"])
    for name in ("webhooks", "staging:webhooks"):
        client.lpush(name, event(1), event(2))

    assert not search.look(client)
    client.rpop("staging:webhooks")
    assert not search.look(client)
    assert list(search.look(client)) == ["'staging:webhooks'"]
    client.delete("staging:webhooks")
    assert not search.look(client)


def test_a_list_among_many_keys_is_found_over_several_looks(client, monkeypatch):
    monkeypatch.setattr(unread_lists, "SCAN_KEYS", 10)
    client.mset({f"cache:{number}": "" for number in range(2000)})
    client.lpush("shop:webhooks", event(1))
    search = unread_lists.Search(read=[])

    *_, last = (search.look(client) for _ in range(15))

    assert list(last) == ["'shop:webhooks'"]
