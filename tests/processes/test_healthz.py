from testbed import Client


def test_a_process_that_serves_nothing_else_answers_probes(open_embedded_stack):
    with open_embedded_stack() as stack:
        stack.commands["beat"] = "python manage.py start beat --healthz"
        beat = stack.add("beat")
        client = Client(stack.url, key="")

        statuses = [client.request("GET", path).status_code for path in ("/healthz", "/metrics")]

        assert statuses == [200, 404]
        assert beat.stop() == 0
