"""Syncing a catalogue folder as it is really saved or mounted, and into a new database."""

import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from webhooks.models import EventType

TYPE = "refund.created"


def write(path, version=1, **changes):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {"description": "Refunded.", "schema": {"type": "object"}, "example": {}}
    path.write_text(json.dumps({"type": TYPE, "version": version, **content, **changes}))


def sync(folder):
    output = StringIO()
    call_command("sync_catalogue", folder, stdout=output)
    return output.getvalue()


def stored(field):
    return [getattr(each, field) for each in EventType.objects.filter(name=TYPE)]


def test_a_config_map_is_read_through_its_links_even_while_it_is_updated(db, tmp_path):
    for state in ("..2026_old", "..2026_new"):
        write(tmp_path / state / "v1.json", description=state)
        write(tmp_path / state / "later" / "v2.json", 2, description=state)
    (tmp_path / "..data").symlink_to("..2026_new")
    for name in ("v1.json", "later"):
        (tmp_path / name).symlink_to(f"..data/{name}")

    sync(tmp_path)

    assert stored("description") == ["..2026_new"] * 2
    assert "already matches" in sync(tmp_path / "..data")


def test_what_tools_leave_behind_is_passed_over_and_other_files_are_listed(db, tmp_path):
    write(tmp_path / "V1.JSON")
    write(tmp_path / ".vscode" / "settings.json", version="none")
    write(tmp_path / "v2.json.txt", 2)
    (tmp_path / "._V1.JSON").write_bytes(b"\x00\x05\x16\x07")
    (tmp_path / "latest.json").symlink_to("V1.JSON")
    (tmp_path / "loop").symlink_to(".")

    assert f"Not read, since not .json: {tmp_path / 'v2.json.txt'}\n" in sync(tmp_path)
    assert stored("version") == [1]


def test_a_copy_a_broken_link_and_a_missing_folder_are_refused(db, tmp_path):
    write(tmp_path / "v1.json")
    write(tmp_path / "v1 copy.json")
    (tmp_path / "v2.json").symlink_to("gone")

    with pytest.raises(CommandError, match=r"(?s)is the same version.*v2\.json: .*No such file"):
        sync(tmp_path)
    with pytest.raises(CommandError, match="absent: No such file"):
        sync(tmp_path / "absent")


def deprecate(folder, days_ago, sunset_in):
    days = {"deprecated_at": -days_ago, "sunset_at": sunset_in}
    today = timezone.now().date()
    write(folder / "v1.json", **{name: str(today + timedelta(n)) for name, n in days.items()})
    write(folder / "v2.json", 2, live=True)
    return sync(folder)


@pytest.mark.parametrize(
    ("days_ago", "sunset_in", "status"), [(30, 150, "deprecated"), (400, -200, "retired")]
)
def test_a_new_database_takes_dates_that_were_set_long_ago(
    db, tmp_path, days_ago, sunset_in, status
):
    deprecate(tmp_path, days_ago, sunset_in)

    assert stored("status") == [status, "live"]
    assert "already matches" in sync(tmp_path)


def test_an_endpoint_on_the_version_is_still_owed_notice(make_endpoint, tmp_path):
    make_endpoint(events=["*"])

    with pytest.raises(CommandError, match="180 days' notice"):
        deprecate(tmp_path, 30, 150)


def test_once_an_endpoint_has_joined_its_sunset_can_be_put_off_but_not_brought_forward(
    make_endpoint, tmp_path
):
    deprecate(tmp_path, 30, 150)
    make_endpoint(events=[TYPE], versions={TYPE: 1})

    assert "Applied" in deprecate(tmp_path, 30, 160)
    with pytest.raises(CommandError, match="180 days' notice"):
        deprecate(tmp_path, 30, 155)


def test_a_sunset_cannot_come_before_the_deprecation(db, tmp_path):
    with pytest.raises(CommandError, match="is before the deprecation"):
        deprecate(tmp_path, 30, -31)
