import re

import pytest

from testbed.stack import CHECKOUT

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("sdks/*/README.md")]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", ["code-map.md", "glossary.md"])
def test_the_code_map_and_the_glossary_name_real_files(page):
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", (CHECKOUT / "docs" / page).read_text())

    assert paths
    assert [path for path in paths if not (CHECKOUT / "webhooks" / path).exists()] == []


def test_the_security_page_names_real_tests():
    page = (CHECKOUT / "docs" / "security.md").read_text()
    named = re.findall(r"\[`(test_\w+)`\]\(([^)]+)\)", page)

    assert len(named) == page.count("`test_") > 0
    for name, path in named:
        assert f"\ndef {name}(" in (CHECKOUT / "docs" / path).read_text(), f"{path}: {name}"
