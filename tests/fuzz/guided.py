"""The same properties on raw bytes, which atheris mutates toward code that they have not reached.

python -m tests.fuzz.guided TARGET SECONDS
"""

import importlib
import json
import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import atheris
import django


def signature_headers(tests):
    """An input is a scheme's name, and then one header's value a line."""

    def check(raw):
        name, *values = raw.decode("latin-1").split("\n")
        if name in tests.SCHEMES:
            _, request = tests.signed(name)
            headers = dict(zip(request.headers, values, strict=False))
            meaning = tests.admitted(name, replace(request, headers=headers))
            assert meaning in (None, genuine[name])
            assert tests.verified(replace(request, headers=headers)) in (None, tests.EVENT)

    requests = {name: tests.signed(name)[1] for name in tests.SCHEMES}
    genuine = {name: tests.admitted(name, request) for name, request in requests.items()}
    return check, ["\n".join([name, *each.headers.values()]) for name, each in requests.items()]


def task_messages(tests):
    test = tests.test_any_message_gives_keyed_events_or_a_reason_that_names_the_cause
    headers = {"task": "webhooks.publish", "id": "a", "eta": "2026-04-17T12:00:00Z"}
    typed = tests.EVENT | {"time": {"__type__": "uuid", "__value__": {"hex": "0" * 32}}}
    body = json.dumps([[], typed, {"chain": [{}]}])
    seeds = [body, json.dumps(headers | {"kwargs": typed}), tests.envelope(body, headers, "lzma")]
    return test.hypothesis.inner_test, seeds


def filters(tests):
    test = tests.test_any_filter_is_refused_by_name_or_reads_the_same_once_stored

    def check(raw):
        with suppress(json.JSONDecodeError):
            test.hypothesis.inner_test(json.loads(raw.decode(errors="replace")))

    seeds = [[{"field": field, "op": "in", "value": [1.5, "a", True]}] for field in tests.FIELDS]
    return check, list(map(json.dumps, seeds))


def pasted_text(tests):
    test = tests.test_every_term_can_be_stored_and_a_matched_word_is_never_called_unmatched
    return lambda raw: test.hypothesis.inner_test(raw.decode(errors="replace")), [tests.MESSAGE]


def import_file(tests):
    def check(raw):
        with suppress(tests.Invalid):
            rows = tests.spreadsheet.read(raw).rows
            # What was read must survive being written out and read again.
            for row in (row for row in rows if not row.fault and not row.ignored):
                text = tests.written([row.cells, row.cells.values()])
                again = [each.cells for each in tests.spreadsheet.read(text.encode()).rows]
                assert again == [row.cells] * any(row.cells.values())

    return check, [tests.written([tests.HEADER, *tests.ROWS], delimiter=each) for each in ",;\t"]


TARGETS = (signature_headers, task_messages, filters, pasted_text, import_file)
# Only these are instrumented, which keeps the start quick.
PACKAGES = ["webhooks", "payment_webhooks", "http_sf", "http_message_signatures"]

if __name__ == "__main__":
    name, seconds = sys.argv[1:]
    target = {each.__name__: each for each in TARGETS}[name]
    importlib.import_module("tests.isolation")
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    sys.path.append("sdks/python/src")
    with atheris.instrument_imports(include=PACKAGES):
        django.setup()
        check, seeds = target(importlib.import_module(f"tests.fuzz.test_{name}"))
    corpus = Path(tempfile.mkdtemp(prefix="webhooks-fuzz-"))
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_text(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=5", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], str(corpus), *limits], check)
    atheris.Fuzz()
