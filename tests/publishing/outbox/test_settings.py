import importlib

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.views.debug import SafeExceptionReporterFilter

from config.settings import outbox


@pytest.fixture
def outboxes(monkeypatch):
    def outboxes(text):
        monkeypatch.setenv("WEBHOOKS_OUTBOX_URLS", text)
        return importlib.reload(outbox).WEBHOOKS_OUTBOXES

    return outboxes


@pytest.mark.parametrize("between", [",", ", ", " ", "\n", " ,\n"])
def test_commas_inside_a_url_do_not_split_it(outboxes, between):
    urls = ["postgres://u:a,b@one/shop", "postgresql://u@two:5433,three:5434/till?sslmode=require"]

    one, several = outboxes(between.join([*urls, urls[0], ""])).items()

    assert (one[0], one[1]["password"]) == ("one:5432/shop", "a,b")
    assert several[0] == "two,three:5433,5434/till"
    assert (several[1]["sslmode"], several[1]["target_session_attrs"]) == ("require", "read-write")


def test_two_schemas_of_one_database_are_two_outboxes(outboxes):
    urls = [f"postgres://u@db/shop?options=-csearch_path%3D{schema}" for schema in "ab"]

    assert list(outboxes(",".join(urls))) == ["db:5432/shop", "db:5432/shop#2"]


@pytest.mark.parametrize(
    "text",
    [
        "postgres://u:x@hunter2@db/shop",
        "postgres://u:hunter2/x@db/shop",
        "postgres://u:12/hunter2@db/shop",
        "postgres://u:hunter2%zz@db/shop",
        "postgres://u:hunter2/shop",
        "postgres://u:hunter2@db",
        "postgres://u@db/shop?hunter2=1",
        "postgres://u@db/shop,mysql://u:hunter2@db/shop",
        "postgres://u@db/shop;postgres://u:hunter2@db/till",
        "host=db dbname=shop password=hunter2",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(outboxes, text):
    with pytest.raises(ImproperlyConfigured, match="WEBHOOKS_OUTBOX_URLS is not valid") as error:
        outboxes(text)

    assert "hunter2" not in str(error.value)


def test_djangos_error_reports_hide_the_passwords(outboxes):
    value = outboxes("postgres://u:hunter2@db/shop,postgres://u@db/till?password=hunter2")

    shown = SafeExceptionReporterFilter().cleanse_setting("WEBHOOKS_OUTBOXES", value)

    assert "hunter2" in str(value)
    assert "hunter2" not in str(shown)
