"""The Procfile with no settings but where to listen: no PostgreSQL, no Redis, no keys."""

import re
import shutil
import stat

import pytest

from testbed import Client, Stack
from testbed.stack import CHECKOUT
from tests.acceptance.deliveries import wait_for_delivery


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    for name in ("config", "merchants", "webhooks"):
        shutil.copytree(CHECKOUT / name, checkout / name)
    for name in ("manage.py", "Procfile"):
        shutil.copy(CHECKOUT / name, checkout)
    with Stack({"WEBHOOKS_DATA_DIR": None}, checkout) as stack:
        stack.start()
        yield stack


def test_every_process_runs_and_the_address_guard_is_on(stack, merchant, receiver):
    merchant.create_endpoint(receiver.url(host="localhost"))

    delivery = wait_for_delivery(merchant, merchant.publish(), attempts=1)

    assert delivery["attempts"][0]["outcome"] == "blocked_address"
    assert receiver.connections == 0
    running = [process.name for process in stack.processes if process.running]
    assert running == ["web", "dispatcher", "worker", "beat"]


def test_the_database_and_private_keys_are_made_in_the_data_folder(stack):
    folder = stack.checkout / "var"
    assert (folder / "webhooks.sqlite3").exists()
    for key in ("secret_key", "webhooks_encryption_keys"):
        assert stat.S_IMODE((folder / key).stat().st_mode) == 0o600


@pytest.mark.parametrize("page", ["/admin/login/", "/docs"])
def test_static_files_are_served_with_no_build_step(stack, page):
    browser = Client(stack.url, key="")
    files = re.findall(r'(?:href|src)="(/static/[^"]+)"', browser.request("GET", page).text)

    assert files
    assert {browser.request("GET", path).status_code for path in files} == {200}


def test_collectstatic_works_for_the_hosts_that_run_it(stack):
    stack.manage("collectstatic", "--noinput")

    assert (stack.checkout / "staticfiles" / "desk" / "frame.css").exists()


def test_the_version_is_the_services_own(stack):
    assert re.fullmatch(r"payment-webhooks \d+\.\d+\.\d+\n", stack.manage("--version"))
