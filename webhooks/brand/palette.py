"""Colours that stay readable in light and dark, whichever accent the platform has chosen.

Contrast is the ratio that WCAG 2 defines, from 1 to 21.
"""

import colorsys
from typing import NamedTuple

WHITE, BLACK = "#ffffff", "#000000"
# The lightest background of the dark pages.
DARK = "#222834"
# WCAG asks 4.5 for text. The rest allows for the tinted notices and menus that links stand on.
TEXT_CONTRAST = 6.0
# What WCAG asks for the outline of a control.
EDGE_CONTRAST = 3.0
# A colour is made lighter or darker in this many steps.
_STEPS = 100


class Palette(NamedTuple):
    accent: str
    on_accent: str
    # Each of these has a value for light pages, and then one for dark pages.
    link: tuple[str, str]
    edge: tuple[str, str]


def around(accent: str) -> Palette:
    return Palette(
        accent,
        max(WHITE, BLACK, key=lambda text: contrast(text, accent)),
        (_against(WHITE, accent, TEXT_CONTRAST), _against(DARK, accent, TEXT_CONTRAST)),
        (_against(WHITE, accent, EDGE_CONTRAST), _against(DARK, accent, EDGE_CONTRAST)),
    )


def _against(background: str, color: str, wanted: float) -> str:
    """The colour with its hue kept, and its lightness moved no further than is needed."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*_channels(color))
    furthest = 0 if background == WHITE else 1
    for step in range(_STEPS + 1):
        moved = lightness + (furthest - lightness) * step / _STEPS
        channels = colorsys.hls_to_rgb(hue, moved, saturation)
        color = "#" + bytes(round(each * 255) for each in channels).hex()
        if contrast(color, background) >= wanted:
            break
    return color


def contrast(one: str, other: str) -> float:
    darker, lighter = sorted((_luminance(one), _luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(color: str) -> float:
    red, green, blue = (
        each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4
        for each in _channels(color)
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def _channels(color: str) -> list[float]:
    return [each / 255 for each in bytes.fromhex(color.removeprefix("#"))]
