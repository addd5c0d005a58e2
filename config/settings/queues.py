"""Celery and its broker."""

from typing import Any

from config import data_folder
from config.settings.environment import read, server_url
from config.settings.storage import WEBHOOKS_DATA_DIR
from merchants import redis_url

REDIS_URL = read("REDIS_URL", str)
REDIS_CA_BUNDLE = read("REDIS_CA_BUNDLE", str)
# It starts the name of each of our keys in Redis, as Celery's `global_keyprefix` does.
REDIS_KEY_PREFIX = read("REDIS_KEY_PREFIX", str)
REDIS_SENTINEL_MASTER = read("REDIS_SENTINEL_MASTER", str, "mymaster")
REDIS_SENTINEL_PASSWORD = read("REDIS_SENTINEL_PASSWORD", str)


def _broker(url: str) -> redis_url.Broker:
    return redis_url.read(url, REDIS_CA_BUNDLE, REDIS_SENTINEL_MASTER, REDIS_SENTINEL_PASSWORD, 5)


CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
if REDIS_URL:
    CELERY_BROKER_URL, CELERY_BROKER_USE_SSL, _options = read(
        "REDIS_URL", server_url(_broker, "redis://:password@host:6379/0")
    )
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "global_keyprefix": REDIS_KEY_PREFIX,
        # Under the default keys, every Celery app on this Redis keeps its unacknowledged messages
        # together, and our short time-out would hand the others' out again while they wait or run.
        "unacked_key": "webhooks:unacked",
        "unacked_index_key": "webhooks:unacked_index",
        "unacked_mutex_key": "webhooks:unacked_mutex",
        # How long a killed worker's messages stay hidden. It must exceed the longest countdown.
        "visibility_timeout": 30,
        # Look for those every 5 s, not every 100 s, under a lock that a killed worker soon loses.
        "unacked_restore_interval": 5,
        "unacked_restore_throttle": 1,
        "unacked_mutex_expire": 10,
        **_options,
    }
else:
    CELERY_BROKER_URL = "embedded://localhost"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "path": str(data_folder.create(WEBHOOKS_DATA_DIR) / "broker.sqlite3")
    }
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# A replica or a full Redis answers with an error, at which a worker would exit and not reconnect.
CELERY_BROKER_CHANNEL_ERROR_RETRY = True

CELERY_TASK_DEFAULT_QUEUE = "webhooks.jobs"
CELERY_TASK_ROUTES = {
    "webhooks.publish": {"queue": "webhooks"},
    "webhooks.publish_batch": {"queue": "webhooks"},
    "webhooks.dispatch": {"queue": "webhooks.dispatch"},
    "webhooks.*": {"queue": CELERY_TASK_DEFAULT_QUEUE},
    # Any other task is a publisher's callback. If it names no queue, it gets Celery's default one.
    "*": {"queue": "celery"},
}
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_CONSUMER = "webhooks.processes.celery_consumer:Consumer"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_REDIRECT_STDOUTS = False
# Every task is safe to run twice, and none of them can be interrupted in a thread.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
CELERY_BEAT_SCHEDULER = "webhooks.processes.beat_scheduler:Scheduler"
# Without this, beat installs a job to clean up results that we never store.
CELERY_RESULT_EXPIRES = None
