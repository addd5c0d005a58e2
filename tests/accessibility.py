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
_AXE = Axe().axe_script
_VIOLATIONS = """async (rules) => {
    // A colour that is still changing to the other scheme's would fail the contrast rule.
    document.getAnimations().forEach((each) => each.cancel());
    return (await axe.run(rules)).violations.flatMap(({ id, nodes }) =>
        nodes.slice(0, 2).map((node) => `${id}: ${node.html.slice(0, 160)}`));
}"""
_OFF_SCREEN = """() => [...document.querySelectorAll("main :is(.badge, .press, .button, button)")]
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.textContent.trim())"""


def faults(page):
    """In each view, ending on the phone. With SCREENSHOTS set to a folder, it also saves each."""
    page.wait_for_load_state()
    page.evaluate(_AXE)
    found = []
    for view, (size, scheme) in VIEWS.items():
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        found += [f"{urlsplit(page.url).path}, {view}: {fault}" for fault in _faults(page)]
    return found


def _faults(page):
    width = page.viewport_size["width"]
    found = page.evaluate(_VIOLATIONS, _RULES)
    found += [f"“{text}” is off the screen" for text in page.evaluate(_OFF_SCREEN)]
    if page.evaluate("document.documentElement.scrollWidth") > width:
        found.append("it scrolls sideways")
    if folder := os.environ.get("SCREENSHOTS"):
        name = re.sub(r"\W+", "-", urlsplit(page.url).path)[:150]
        page.screenshot(path=Path(folder, f"{width}{name}.png"), full_page=True)
    return found
