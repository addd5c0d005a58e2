"""Generated inputs for the parsers that we wrote.

A run is short and always the same, unless `FUZZ_EXAMPLES` says how many random inputs to try.
"""

import os
import re
from contextlib import contextmanager

from django.db import transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "0"))
QUICK_EXAMPLES = 30

# What has broken parsers before: syntax, odd digits and spaces, and what databases cannot store.
AWKWARD = [
    *"\0\t\r\n ,;:=.\"'\\/[]{}()<>*%_@?#|-+",
    *"\x7f\x85\xa0\xe9\xdf\xb2\u0130\u0131\u017f\u0663\u2028\u200b\u212a\ufeff\ud800\U0001f600",
    *("0", "-1", "1e999", "9" * 25, "NaN", "null", "true", "\\u0000", "\\ud800"),
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=5).map("".join)
words = st.text("abcxyzABC0123456789", min_size=1, max_size=8)


def json_values(*names, leaves=texts):
    """Any JSON, in which objects often have these names."""
    keys = st.sampled_from(names) | texts if names else texts
    return st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=8,
    )


@st.composite
def damaged(draw, text, *syntax):
    """The text, with up to three stretches cut, repeated or replaced."""
    for _ in range(draw(st.sampled_from([1, 1, 1, 2, 3]))):
        # Half of the time at the edge of a word, where a parser's states change.
        edges = [0, len(text), *(edge.start() for edge in re.finditer(r"\b", text))]
        start = draw(st.integers(0, len(text)) | st.sampled_from(edges))
        end = start + draw(st.sampled_from([0, 0, 1, 1, 2, 8, 70]))
        pieces = st.sampled_from(["", text[start:end] * 2, *syntax]) | st.sampled_from(AWKWARD)
        text = text[:start] + draw(pieces | texts) + text[end:]
    return text


def as_bytes(text):
    return text.encode(errors="surrogatepass")


def fuzz(*, cost=1, **strategies):
    """A test that is `cost` times as slow as most gets fewer inputs."""
    configured = settings(
        max_examples=max(8, (EXAMPLES or QUICK_EXAMPLES) // cost),
        derandomize=not EXAMPLES,
        phases=[Phase.explicit, Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: configured(given(**strategies)(test))


@contextmanager
def undone():
    """Fixtures are made once for all of a test's inputs."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
