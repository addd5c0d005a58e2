"""Each snippet, copied from its page, runs against its SDK and judges the service's requests."""

import html
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from django.utils.html import strip_tags

from testbed import Process, find_program, free_port
from tests.steps import OWNER, attempts, statuses
from webhooks.endpoints import rotation
from webhooks.portal.views.reference import SNIPPETS

pytestmark = pytest.mark.acceptance

SDKS = Path(__file__).parents[2] / "sdks"
DJANGO_PROJECT = """
from wsgiref.simple_server import make_server
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import path
settings.configure(
    ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"],
    MIDDLEWARE=["django.middleware.csrf.CsrfViewMiddleware"],
)
urlpatterns = [path("", receive)]
make_server("127.0.0.1", int(os.environ["PORT"]), get_wsgi_application()).serve_forever()
"""


def python(code, folder):
    (folder / "payment_webhooks").symlink_to(SDKS / "python/src/payment_webhooks")
    (folder / "shop.py").write_text(code + DJANGO_PROJECT)
    return [sys.executable, "-u", "shop.py"]


def node(code, folder):
    (folder / "node_modules").mkdir()
    (folder / "node_modules/payment-webhooks-sdk").symlink_to(SDKS / "node")
    (folder / "shop.mjs").write_text(code)
    return [find_program("node", "nodejs"), "shop.mjs"]


def go(code, folder):
    (folder / "main.go").write_text(code)
    (folder / "go.mod").write_text(
        "module shop\ngo 1.22\nrequire paymentwebhooks v1.0.0\n"
        f'replace paymentwebhooks => "{SDKS}/go"\n'
    )
    subprocess.run([find_program("go", "golang"), "build", "-o", "shop"], cwd=folder, check=True)
    return [folder / "shop"]


def java(code, folder):
    (folder / "Receiver.java").write_text(code)
    javac = find_program("javac", "default-jdk-headless")
    sources = ["-sourcepath", SDKS / "java/src/main/java", "Receiver.java"]
    subprocess.run([javac, "-d", ".", *sources], cwd=folder, check=True)
    return [find_program("java", "default-jdk-headless"), "-cp", ".", "Receiver"]


BUILDERS = {build.__name__: build for build in (python, node, go, java)}


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("name", ["", "Acme Pay"])
@pytest.mark.parametrize("language", [snippet.name for snippet in SNIPPETS.values()])
def test_it_accepts_a_delivery_and_refuses_another_secrets(
    language, name, owner, make_endpoint, publish, dispatch, settings, tmp_path, request
):
    settings.WEBHOOKS_ALLOW_HTTP, settings.WEBHOOKS_BRAND_NAME = True, name
    port = free_port()
    endpoint = make_endpoint(f"http://127.0.0.1:{port}/")
    shown = re.search(r"<pre.*?</pre>", owner.open("signatures", language=language).html, re.DOTALL)
    command = BUILDERS[language](html.unescape(strip_tags(shown[0])), tmp_path)
    variables = {"PATH": os.environ["PATH"], "PORT": str(port), "WEBHOOK_SECRET": endpoint.secret}
    shop = Process(language, command, tmp_path / "log", cwd=tmp_path, env=variables)
    request.addfinalizer(shop.kill)
    shop.wait_ready(lambda: listening(port))

    genuine = publish()
    dispatch()
    rotation.rotate(OWNER, endpoint, 0)
    publish()
    dispatch()

    assert statuses() == {"DELIVERED": 1, "PENDING": 1}, shop.log()
    assert sorted(attempt.status_code for attempt in attempts()) == [204, 400]
    assert re.findall(r"Verified (\S+)", shop.log()) == [str(genuine.id)]
