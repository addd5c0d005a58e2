from testbed import Outbox, Postgres, wait_until
from tests.acceptance.alerts import findings


def metrics(stack):
    return stack.platform.request("GET", f"{stack.url}/metrics").text


def test_two_readers_share_an_outbox_through_pgbouncer_and_survive_a_kill(
    stack, outbox, pooler, start_reader, merchant, accepted
):
    subjects = [str(number) for number in range(900)]
    events = [merchant.event(subject=subject) for subject in subjects]
    url = pooler.through(outbox.url)
    first = start_reader(url)
    outbox.insert(*events[:300])
    wait_until(lambda: outbox.waiting() == 0, interval=0.2, explain=stack.logs)
    second = start_reader(url)
    wait_until(lambda: 'webhooks_processes{role="outbox"} 2.0' in metrics(stack), interval=0.3)

    # This keeps the rows from being deleted, so the kill comes between the two commits.
    outbox.query(
        "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN"
        " PERFORM pg_advisory_xact_lock(1); RETURN OLD; END';"
        "CREATE TRIGGER hold BEFORE DELETE ON webhook_outbox FOR EACH ROW EXECUTE FUNCTION hold()"
    )
    with outbox.uncommitted() as holder:
        holder.cursor().execute("SELECT pg_advisory_xact_lock(1)")
        outbox.insert(*events[300:600])
        accepted(600)
        first.kill()
        outbox.query(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND query ~ 'DELETE FROM' AND state = 'active'"
            " AND pid <> pg_backend_pid()"
        )
        assert outbox.waiting() == 300
    outbox.insert(*events[600:])

    wait_until(lambda: outbox.waiting() == 0, interval=0.2, explain=stack.logs)
    assert accepted(900) == subjects
    assert second.stop() == 0


def test_a_frozen_or_refusing_database_delays_no_other_and_no_password_is_shown(
    stack, outbox, start_reader, merchant, accepted
):
    with Postgres({"fsync": "off"}) as server:
        frozen, refusing = Outbox(server), Outbox(server)
        (server.folder / "data" / "pg_hba.conf").write_text(
            f"host all {refusing.role} 127.0.0.1/32 scram-sha-256\n"
            "host all all 127.0.0.1/32 trust\n"
        )
        server.restart()
        refusing.query(f"ALTER ROLE {refusing.role} PASSWORD 'another'")
        reader = start_reader(frozen.url, refusing.url, outbox.url)
        frozen.insert(merchant.event(subject="before"))
        wait_until(lambda: "password authentication failed" in reader.log())
        accepted(1)

        server.process.freeze()
        outbox.insert(merchant.event(subject="meanwhile"))

        assert accepted(2) == ["before", "meanwhile"]
        unread = 'webhooks_unread_sources{kind="outbox"} 2.0'
        wait_until(lambda: unread in metrics(stack), interval=1, explain=reader.tail)
        alert, figures = findings(stack, "WebhooksOutboxUnread"), metrics(stack)
        assert f"{frozen.name} cannot be read: it has not answered for" in alert
        lags = {
            line.split('"')[1]: float(line.split()[-1])
            for line in figures.splitlines()
            if line.startswith("webhooks_outbox_lag_seconds")
        }
        assert lags[frozen.name] >= 10 > lags[outbox.name]
        assert Outbox.PASSWORD not in reader.log() + alert + figures

        server.process.thaw()
        frozen.insert(merchant.event(subject="after"))
        assert accepted(3)[-1] == "after"


def test_it_does_not_start_without_an_outbox(stack):
    reader = stack.add("outbox", wait=False)

    assert reader.wait(timeout=90) == 1
    assert "Set WEBHOOKS_OUTBOX_URLS" in reader.log()
