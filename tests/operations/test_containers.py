"""The image and compose.yaml say what the Procfile says. `scripts/lint` checks their syntax."""

import yaml

from testbed import Stack
from testbed.stack import CHECKOUT


def test_compose_runs_each_line_of_the_procfile():
    services = yaml.safe_load((CHECKOUT / "compose.yaml").read_text())["services"]

    built = {name: service["command"] for name, service in services.items() if "build" in service}

    assert built == Stack({}).procfile
