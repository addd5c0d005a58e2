import json
import re
from pathlib import Path

from tests.inbound.senders import CAPTURED
from webhooks.inbound.rejections import Reason

HERE = Path(__file__).parent
PAGE = "".join(
    (HERE.parents[1] / "docs" / name).read_text() for name in ("inbound.md", "inbound-reference.md")
)


def test_each_test_that_the_page_cites_exists():
    cited = set(re.findall(r"`(test_\w+)`", PAGE))
    source = "".join(file.read_text() for file in HERE.parent.glob("**/inbound/test_*.py"))
    assert cited
    assert cited <= set(re.findall(r"def (test_\w+)", source))


def test_the_pages_mapping_is_the_one_that_is_tested():
    assert json.loads(re.search(r"```json(.*?)```", PAGE, re.DOTALL)[1]) == CAPTURED


def test_the_page_explains_every_reason():
    assert [reason for reason in Reason if f"`{reason}`" not in PAGE] == []
