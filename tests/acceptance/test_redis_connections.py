"""A Redis that answers, but refuses what it is asked, gathers no connections."""

from testbed import free_port, wait_until


def test_connections_to_a_replica_are_not_left_open(open_stack, redis_server, receiver):
    def connections_made():
        return redis_server.command("INFO", "stats")["total_connections_received"]

    with open_stack(redis_server) as stack:
        stack.start(release=False)
        merchant = stack.platform.create_merchant()
        merchant.create_endpoint(receiver.url())
        redis_server.command("REPLICAOF", "127.0.0.1", free_port())
        enough = connections_made() + 200

        def publish_and_count():
            merchant.publish()
            return connections_made() > enough

        wait_until(publish_and_count, "the processes to try Redis many times", interval=0.4)

        open_now = {
            name: sum(
                connection.raddr[1:] == (redis_server.port,)
                for member in stack[name].family()
                for connection in member.net_connections()
            )
            for name in ("web", "dispatcher", "worker", "beat")
        }
        assert max(open_now.values()) <= 8, open_now
