"""Asking the brokers about our topics: whether each can be read, and which topic has that name now.

A consumer's own client tells us neither. It logs a missing topic only once, and keeps its position
when a topic is deleted and soon made again, which would skip the new topic's first records.
"""

import time
from collections.abc import Collection
from contextlib import suppress

from confluent_kafka import KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from webhooks.reporting import unread_sources

# How long the brokers may take to answer.
TIMEOUT_SECONDS = 2


class Topics:
    def __init__(self, client: AdminClient, subscribed: list[str]) -> None:
        self._client, self.subscribed = client, subscribed
        self._cluster = ""
        self._review_at = 0.0

    def identify(self, urgent: set[str], assigned: set[str]) -> dict[str, str]:
        """The `urgent` topics' identities, and every few seconds those of all that are `assigned`.

        An identity is the cluster's id and the topic's, or "" if there is no such topic for us.
        A topic is left out if the brokers do not answer.
        """
        if time.monotonic() < self._review_at:
            return self._describe(urgent)[0]
        # The client takes a name that starts with ^ for a pattern.
        named = {name for name in self.subscribed if not name.startswith("^")}
        identities, faults = self._describe(named | assigned)
        unread_sources.report(unread_sources.Kind.KAFKA_TOPIC, faults)
        self._review_at = time.monotonic() + unread_sources.REPORT_SECONDS
        return identities

    def _describe(self, names: Collection[str]) -> tuple[dict[str, str], dict[str, str]]:
        identities: dict[str, str] = {}
        faults: dict[str, str] = {}
        if not names or not self._know_cluster():
            return identities, faults
        asked = TopicCollection(list(names))
        answers = self._client.describe_topics(asked, request_timeout=TIMEOUT_SECONDS)
        for name, answer in answers.items():
            try:
                identities[name] = f"{self._cluster} {answer.result().topic_id}"
            except KafkaException as exception:
                error = exception.args[0]
                # The client's own errors, such as a time-out, have negative codes.
                if error.code() > 0:
                    identities[name] = ""
                    faults[name] = f"The topic {name!r} cannot be read ({error.str()})."
        return identities, faults

    def _know_cluster(self) -> bool:
        if not self._cluster:
            with suppress(KafkaException):
                answer = self._client.describe_cluster(request_timeout=TIMEOUT_SECONDS)
                self._cluster = str(answer.result().cluster_id)
        return bool(self._cluster)


def was_made_again(earlier: str, now: str) -> bool:
    """Compares two identities of one name.

    Offsets that name another cluster were copied along with its records, so they still hold.
    """
    return earlier != now and earlier.partition(" ")[0] == now.partition(" ")[0]
