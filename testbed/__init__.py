"""Real servers on loopback for tests and benchmarks. Nothing here imports the service.

Each server is a context manager that leaves nothing behind:

    with (
        Postgres() as postgres,
        Redis() as redis,
        Authority() as ca,
        Receiver(ca.issue()) as receiver,
        Stack(production_environment(postgres.create_database(), redis.url(), ca)) as stack,
    ):
        stack.start()
        merchant = stack.platform.create_merchant()
        merchant.create_endpoint(receiver.url())
        merchant.publish()
        receiver.wait_for(1)
"""

from testbed.answers import Answer, Close, Drip, Endless, Hang, Raw
from testbed.api import Client, Merchant, Platform, payment
from testbed.authority import Authority
from testbed.collector import Collector
from testbed.kafka import Kafka
from testbed.mailbox import Mailbox
from testbed.outbox import Outbox
from testbed.pooler import Pooler
from testbed.ports import free_port
from testbed.postgres import Postgres
from testbed.process import Process
from testbed.programs import MissingProgramError, find_program
from testbed.proxy import Proxy
from testbed.receiver import Receiver
from testbed.redis_server import Redis, Sentinel
from testbed.relay import Relay
from testbed.request import Request
from testbed.stack import Stack, production_environment
from testbed.vault import Vault
from testbed.waiting import wait_until

__all__ = [
    "Answer",
    "Authority",
    "Client",
    "Close",
    "Collector",
    "Drip",
    "Endless",
    "Hang",
    "Kafka",
    "Mailbox",
    "Merchant",
    "MissingProgramError",
    "Outbox",
    "Platform",
    "Pooler",
    "Postgres",
    "Process",
    "Proxy",
    "Raw",
    "Receiver",
    "Redis",
    "Relay",
    "Request",
    "Sentinel",
    "Stack",
    "Vault",
    "find_program",
    "free_port",
    "payment",
    "production_environment",
    "wait_until",
]
