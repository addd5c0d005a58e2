"""A mistyped variable stops the process with its name, and without its password."""

import subprocess
import sys

import pytest

from testbed.stack import CHECKOUT

PASSWORD = "Zm9vYmFy"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", f"postgresql://webhooks:{PASSWORD}/x@127.0.0.1/webhooks"),
        ("DATABASE_URL", "webhooks"),
        ("EMAIL_URL", f"smtp+tls://webhooks:{PASSWORD}/x@127.0.0.1"),
        ("EMAIL_URL", f"{PASSWORD}:25"),
        ("REDIS_URL", "127.0.0.1:1"),
        ("REDIS_URL", f"redis://:{PASSWORD}/x@127.0.0.1/0"),
        ("LOG_LEVEL", "verbose"),
        ("WEBHOOKS_ENCRYPTION_KEYS", ","),
    ],
)
def test_a_bad_value_is_refused_by_name(tmp_path, name, value):
    result = subprocess.run(
        [sys.executable, "-c", "import config.settings"],
        cwd=CHECKOUT,
        env={"WEBHOOKS_DATA_DIR": str(tmp_path), name: value},
        capture_output=True,
        text=True,
        check=False,
    )

    assert f"ImproperlyConfigured: {name} " in result.stderr
    assert PASSWORD.lower() not in result.stderr.lower()


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"OTEL_TRACES_EXPORTER": "otlp,zipkin"}, "OTEL_TRACES_EXPORTER"),
        ({"OTEL_TRACES_EXPORTER": "none,otlp"}, "OTEL_TRACES_EXPORTER"),
        ({"OTEL_TRACES_EXPORTER": "console", "OTEL_BSP_MAX_QUEUE_SIZE": "100"}, "max_queue_size"),
    ],
)
def test_a_command_says_in_one_line_what_is_wrong(tmp_path, variables, named):
    result = subprocess.run(
        [sys.executable, "manage.py", "sync_catalogue", "--help"],
        cwd=CHECKOUT,
        env={"WEBHOOKS_DATA_DIR": str(tmp_path), **variables},
        capture_output=True,
        text=True,
        check=False,
    )

    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert named in line
