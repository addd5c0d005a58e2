"""Celery's consumer, made to close a connection on which it could not start."""

from celery.worker import consumer
from kombu import Connection


class Consumer(consumer.Consumer):
    def connection_for_read(self, heartbeat: float | None = None) -> Connection:
        """Celery closes `self.connection` after an error, but sets it only after a first write.

        A replica refuses that write, and each of several tries a second would leave one open.
        """
        self.connection: Connection = super().connection_for_read(heartbeat)
        return self.connection
