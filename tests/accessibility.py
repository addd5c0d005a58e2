"""What must hold on every page in a browser: axe finds nothing, and nothing is off the screen."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe

VIEWS = {
    "desktop-light": ({"width": 1360, "height": 860}, "light"),
    "phone-dark": ({"width": 390, "height": 800}, "dark"),
}
_RULES = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"],
    "resultTypes": ["violations"],
    "preload": False,
}
_OFF_SCREEN = """() => [...document.querySelectorAll("main :is(.badge, .press, .button, button)")]
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.textContent.trim())"""


def switch_to(page, view):
    size, scheme = VIEWS[view]
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=scheme)


def faults(page):
    """With SCREENSHOTS set to a folder, it also saves the page there."""
    path, width = urlsplit(page.url).path, page.viewport_size["width"]
    found = [
        f"{violation['id']}: {node['html'][:160]}"
        for violation in Axe().run(page, options=_RULES).response["violations"]
        for node in violation["nodes"][:2]
    ]
    found += [f"“{text}” is off the screen" for text in page.evaluate(_OFF_SCREEN)]
    if page.evaluate("document.documentElement.scrollWidth") > width:
        found.append("it scrolls sideways")
    if folder := os.environ.get("SCREENSHOTS"):
        name = re.sub(r"\W+", "-", path)[:150]
        page.screenshot(path=Path(folder, f"{width}{name}.png"), full_page=True)
    return [f"{path}: {fault}" for fault in found]
