"""Whatever is pasted around an id, search finds it; and nothing that is pasted breaks search."""

from urllib.parse import quote

from hypothesis import strategies as st

from testbed import payment
from tests.fuzz.inputs import as_bytes, damaged, fuzz, texts, words
from webhooks.support import pasted_text, search
from webhooks.support.pasted_text import PastedText

MESSAGE = (
    "Hi, Ann <ann@shop.example> here: order #A-1234 never reached https://shop.example:8443/a?b"
)
ids = st.lists(words, min_size=1, max_size=3).flatmap(
    lambda pieces: st.sampled_from("-_./").map(lambda joiner: joiner.join(pieces))
)
punctuation = st.sampled_from([*" \t\n\xa0,;:.!?\"'()[]<>*=/#“”«»。", "\u200b ", "\r\n> "])
sentences = texts | damaged(MESSAGE, "http://[", "xn--", "..", "@")


@fuzz(id=ids, before=sentences, after=sentences, left=punctuation, right=punctuation)
def test_an_id_is_offered_whatever_stands_around_it(id, before, after, left, right):
    assert id in PastedText(f"{before} {left}{id}{right} {after}").terms


@fuzz(
    id=st.uuids(),
    spell=st.sampled_from([str, lambda id: id.hex, lambda id: str(id).upper()]),
    left=punctuation | st.sampled_from(["evt_", "id=", "Event:"]),
    around=sentences,
)
def test_a_uuid_is_read_in_any_spelling(id, spell, left, around):
    assert id in pasted_text.ids(PastedText(f"{around} {left}{spell(id)}. {around}").terms)


@fuzz(pasted=sentences)
def test_every_term_can_be_stored_and_a_matched_word_is_never_called_unmatched(pasted):
    text = PastedText(pasted)
    unmatched = text.unmatched([])

    assert all(term.isprintable() and len(term) <= 255 for term in text.terms | text.whole)
    assert all(word in text.text for word in unmatched)
    assert text.unmatched(unmatched) == []


def test_search_finds_the_order_in_any_message_and_opens_it_only_for_its_id(support, publish):
    event = publish(data=payment(order_id="ord-7781"))

    @fuzz(noise=sentences, cost=4)
    def check(noise):
        pasted = f"{noise} see ord-7781"
        found = search.find(pasted.replace("\ud800", ""))
        assert ([each.id for each in found.all if each.pk == event.id], found.exact) == (
            [event.id],
            False,
        )
        for url in (
            "/admin/search/?q=",
            "/admin/webhooks/event/?order_id=",
            "/admin/merchants/auditentry/?action=",
        ):
            assert support.client.get(url + quote(as_bytes(noise))).status_code in (200, 302)

    check()
