"""The guide's examples, as they are written. `Outbox` makes its table and login from them too."""

import subprocess
import sys

import pytest

from testbed import Outbox, wait_until
from testbed.outbox import guides_examples


@pytest.fixture(scope="module")
def shop(stack):
    return stack.platform.create_merchant("shop-1")


@pytest.fixture
def endpoint(shop, receiver):
    endpoint = shop.create_endpoint(receiver.url())
    yield
    shop.call("DELETE", f"/endpoints/{endpoint['id']}")


def test_with_sql(outbox, start_reader, endpoint, receiver):
    start_reader(outbox.url)

    outbox.query(guides_examples("sql")[2])

    [request] = receiver.wait_for(1)
    assert request.json()["data"] == {"payment_id": "pay_1046", "amount": 4999, "currency": "EUR"}
    wait_until(lambda: outbox.waiting() == 0)


def test_with_django_in_a_project_of_the_publishers_own(
    postgres, start_reader, endpoint, receiver, tmp_path
):
    def python(*arguments):
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, env={}, check=True)

    outbox = Outbox(postgres, table=False)
    model, use = guides_examples("python")
    database = {"HOST": "127.0.0.1", "PORT": postgres.port, "USER": "postgres"}
    database |= {"ENGINE": "django.db.backends.postgresql", "NAME": outbox.database}
    python("-m", "django", "startproject", "shop", ".")
    python("manage.py", "startapp", "payments")
    with (tmp_path / "shop" / "settings.py").open("a") as settings:
        settings.write(f"INSTALLED_APPS += ['payments']\nDATABASES = {{'default': {database}}}\n")
    (tmp_path / "payments" / "models.py").write_text(model)
    python("manage.py", "makemigrations")
    python("manage.py", "migrate")
    outbox.add_login()
    start_reader(outbox.url)

    python("manage.py", "shell", "--no-imports", "--command", use)

    [request] = receiver.wait_for(1)
    assert request.json()["data"] == {"payment_id": "pay_1047", "amount": 4999, "currency": "EUR"}
    wait_until(lambda: outbox.waiting() == 0)
