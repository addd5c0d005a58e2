"""What the Kafka tests read back from the broker and the service."""

from contextlib import closing

from confluent_kafka import TopicPartition


def each_once_in_order(amounts, count):
    return [[n for n in amounts if n % 2 == partition] for partition in (0, 1)] == [
        list(range(partition, count, 2)) for partition in (0, 1)
    ]


def metric(stack, name):
    lines = stack.platform.request("GET", f"{stack.url}/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(name)), None)


def committed(kafka, topic):
    """The group's offset in the first partition, as Kafka's own tools would show it."""
    with closing(kafka.consumer(group=topic)) as client:
        return client.committed([TopicPartition(topic, 0)], timeout=30)[0]
