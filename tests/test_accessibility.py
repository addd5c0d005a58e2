"""The browser tests pass only because `faults` finds nothing, so it must be able to find things."""

from tests import accessibility

PAGE = """<!doctype html><html lang="en"><title>Orders</title>
<style>
  p { color: black; background: white; width: 500px; transition: color 60s }
  @media (prefers-color-scheme: dark) { p { color: #eee } }
</style>
<main><p>Order 1234</p></main>
"""


def test_a_fault_is_found_in_the_view_that_has_it(page):
    page.set_content(PAGE)

    assert accessibility.faults(page) == [
        "blank, phone-dark: color-contrast: <p>Order 1234</p>",
        "blank, phone-dark: it scrolls sideways",
    ]
