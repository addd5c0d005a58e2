import pytest
from django.contrib.auth.models import Group, Permission
from django.core.management import call_command

from merchants.models import AuditEntry
from testbed import Answer
from tests import steps
from tests.admin.pages import PRIVATE_DATA, PRIVATE_RESPONSE
from webhooks.admin.actions import Action, marked
from webhooks.admin.display import list_url, url_of
from webhooks.admin.models import DeadLetter
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.history.selections import Selection
from webhooks.models import Delivery, Event, Notice, RejectedPublish, Secret
from webhooks.support import jobs


@pytest.fixture
def everything(dead_letter, attempted, endpoint, reject, key, make_endpoint, receiver):
    """One of each record. The receiver's error page gives away its secret and a cookie."""
    leak = f"expected {endpoint.secret}".encode()
    attempted(Answer(500, {"Set-Cookie": "session=their-cookie"}, leak), "1235")
    make_endpoint(receiver.url("/hook?code=their-code"))
    reject("task-1")
    jobs.start(steps.STAFF, "dead_letters", Selection())
    Notice.objects.create(key="k", subject="Failing", body=PRIVATE_RESPONSE)


def crawl(staff):
    """Every page that links lead to from the front page, with one query string for each."""
    pages, waiting = {}, ["/admin/"]
    while waiting:
        url = waiting.pop()
        path = url.partition("?")[0]
        if path not in pages and "/export/" not in path:
            pages[path] = staff.open(url).shown()
            waiting += pages[path].links("/admin/")
    return pages


@pytest.mark.parametrize("group", ["viewer", "support", "root"])
def test_every_link_works_and_no_page_shows_a_secret(group, log_in, everything, endpoint, key):
    pages = crawl(log_in(group))

    private = (*Event.objects.all(), *Delivery.objects.all(), *RejectedPublish.objects.all())
    assert set(map(url_of, private)) <= set(pages)
    assert {url: page.status for url, page in pages.items() if page.status != 200} == {}
    everywhere = "".join(page.html for page in pages.values())
    sealed = Secret.objects.get(endpoint=endpoint).sealed
    for secret in (endpoint.secret[6:], sealed, key.digest, "their-cookie", "their-code"):
        assert secret not in everywhere
    assert (PRIVATE_DATA in everywhere) == (group != "viewer")
    assert (PRIVATE_RESPONSE in everywhere) == (group != "viewer")


def test_a_viewer_can_press_no_button(viewer, everything):
    urls = [
        url_of(record, name)
        for model, page in desk._registry.items()
        for record in model.objects.all()[:1]
        for name in marked(page, Action)
    ]
    lists = (DeadLetter, RejectedPublish)
    urls += [f"{list_url(model)}{bulk}/" for model in lists for bulk in ("replay", "export")]

    assert len(urls) >= 15
    assert {viewer.post(url, reason="none").status for url in urls} == {403}


def test_support_cannot_do_what_is_for_operations(support, reject, key):
    assert support.press(reject("task-1"), "replay").status == 403
    assert support.press(key, "revoke").status == 403
    assert support.open("/admin/django_celery_beat/periodictask/").status == 403


def test_only_a_superuser_manages_users(operations):
    assert operations.open("/admin/auth/user/").status == 403
    assert operations.open("/admin/auth/group/").status == 403


def test_a_group_lists_what_it_can_do(root):
    assert "Can see payloads" in root.open(Group.objects.get(name="support"))
    assert "Can see payloads" not in root.open(Group.objects.get(name="viewer"))


def test_staff_in_no_group_see_no_record(log_in, dead_letter):
    newcomer = log_in("newcomer")

    assert "in no group" in newcomer.open("/admin/")
    assert newcomer.open(dead_letter).status == 403
    assert "Nothing matches" in newcomer.search("1234")


def test_every_page_needs_a_login(client, dead_letter):
    for url in ("/admin/", "/admin/search/?q=1234", url_of(dead_letter), list_url(DeadLetter)):
        assert client.get(url).url.startswith("/admin/login/")


def test_not_even_a_superuser_can_edit_history(root, everything):
    pages = [page for page in desk._registry.values() if isinstance(page, RecordAdmin)]
    for page in pages:
        rows = page.model.objects.all()
        if page.model is AuditEntry:
            rows = rows.filter(id__lte=rows.latest("id").id)  # Each refusal adds an entry.
        before = list(rows.values())
        for record in page.model.objects.all()[:1]:
            root.post(url_of(record), status="DELIVERED", url="https://example.com/", _save="1")
            assert root.post(url_of(record).replace("change", "delete"), post="yes").status == 403
        assert root.post(f"{list_url(page.model)}add/").status == 403
        assert list(rows.values()) == before


def test_the_release_step_puts_the_groups_right(db):
    viewer = Group.objects.get(name="viewer")
    viewer.permissions.add(Permission.objects.get(codename="view_payloads"))
    Group.objects.filter(name="support").delete()

    call_command("migrate", verbosity=0)

    assert not viewer.permissions.filter(codename="view_payloads").exists()
    assert Group.objects.get(name="support").permissions.filter(codename="resend").exists()
