"""An import file is read as it was written, or refused in words that give away no secret."""

import csv
import io

from hypothesis import strategies as st

from merchants import audit
from tests.fuzz.inputs import as_bytes, damaged, fuzz, texts, undone
from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid
from webhooks.endpoints import importing, spreadsheet

SECRET = "private-0123456789-abcdefghij"
HEADER = [*spreadsheet.REQUIRED, "events", "enabled", "mode", "headers"]
ROWS = [
    [
        "a",
        "A, Inc.",
        "a@a.example",
        "https://a.example/?a=1",
        f"{SECRET}-a",
        "payment.*",
        "yes",
        "",
        "",
    ],
    [
        "b",
        "B",
        "b@b.example",
        "https://u:p@b.example:8443/",
        f"{SECRET}-b",
        "",
        "0",
        "test",
        '{"X-A": "b"}',
    ],
    [
        "c",
        "C",
        "c@c.example",
        "https://c.example/",
        f"{SECRET}-c",
        "*",
        "",
        "live",
        "X-A: b\nX-B: c",
    ],
]
cells = texts.filter(lambda text: "\ud800" not in text).map(typed_input.unpadded)
dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(spreadsheet.DELIMITERS),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)


def written(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


@st.composite
def odd_files(draw):
    rows = [list(row) for row in ROWS]
    row, column = draw(st.sampled_from(rows)), draw(st.integers(0, len(HEADER) - 1))
    row[column] = draw(damaged(row[column], "[", "xn--", "..", ":99999", "%zz", "a" * 300))
    text = written([HEADER, *rows], **draw(dialects))
    return as_bytes(draw(st.just(text) | damaged(text)))


@fuzz(
    rows=st.lists(st.lists(cells, min_size=5, max_size=5).filter(any), max_size=3),
    columns=st.permutations(spreadsheet.REQUIRED),
    dialect=dialects,
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_every_cell_that_a_spreadsheet_writes_is_read_back(rows, columns, dialect, encoding):
    sheet = spreadsheet.read(written([columns, *rows], **dialect).encode(encoding))

    plain = [["" if cell == "null" else cell for cell in row] for row in rows]
    assert [(row.cells, row.fault) for row in sheet.rows] == [
        (dict(zip(columns, row, strict=True)), "") for row in plain
    ]


@fuzz(content=odd_files(), cost=3)
def test_each_row_is_imported_or_refused_and_a_second_import_adds_nothing(db, content):
    def plan():
        return importing.plan(audit.COMMAND_LINE, rows, "", allow_shared=False)

    try:
        rows, said = spreadsheet.read(content).rows, ""
    except Invalid as refusal:
        rows, said = [], str(refusal)
    with undone():
        first = plan()
        importing.apply(audit.COMMAND_LINE, first)
        second = plan()

    assert SECRET not in f"{said} {first.refused}"
    assert len(first.drafts) + first.merged + len(first.refused) == len(rows)
    assert {draft.secret for draft in first.drafts} <= {row.cells.get("secret") for row in rows}
    assert (second.drafts, second.unchanged) == ([], len(first.drafts))


def test_the_undamaged_file_imports_whole(db):
    rows = spreadsheet.read(written([HEADER, *ROWS]).encode()).rows

    assert importing.plan(audit.COMMAND_LINE, rows, "", allow_shared=False).refused == {}
