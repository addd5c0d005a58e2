from hypothesis import example, given
from hypothesis import strategies as st

from webhooks.brand.palette import BLACK, DARK, WHITE, around, contrast


def test_contrast_is_the_ratio_that_wcag_defines():
    assert (contrast(WHITE, BLACK), round(contrast("#767676", WHITE), 2)) == (21, 4.54)


@given(st.binary(min_size=3, max_size=3).map(lambda channels: f"#{channels.hex()}"))
@example(WHITE)
@example(BLACK)
@example("#777777")
def test_any_accent_can_be_read_in_light_and_dark(accent):
    palette = around(accent)

    assert contrast(palette.on_accent, accent) >= 4.5
    for background, link, edge in zip((WHITE, DARK), palette.link, palette.edge, strict=True):
        assert contrast(link, background) >= 4.5
        assert contrast(edge, background) >= 3


def test_an_accent_that_can_be_read_stays_as_it_is():
    assert around("#3a4fc9").link[0] == "#3a4fc9"
