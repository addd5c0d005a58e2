import pytest

from webhooks.contract.refusals import Invalid

FORBIDDEN = [0x00, 0x1F, 0x7F, 0x9F, 0xD800, 0xFDD0, 0xFDEF, 0xFFFE, 0xFFFF, 0x1FFFE, 0x10FFFF]


@pytest.mark.parametrize("code", FORBIDDEN)
def test_what_cloudevents_forbids_is_refused_by_name(publish, code):
    with pytest.raises(Invalid, match=f"U\\+{code:04X}") as refused:
        publish(subject=f"order{chr(code)}1")

    assert refused.value.field == "subject"


def test_their_neighbours_are_accepted(publish, merchant):
    subject = "order \ufdcf\ufdf0\ufffd\U0001fffd\U00020000"

    publish(subject=subject)

    assert merchant.events.get().subject == subject
