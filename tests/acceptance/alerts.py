_FIND = """
from webhooks.operations.alerts import ALERTS
print(*next(each for each in ALERTS if each.name == {!r}).find().values(), sep="\\n")
"""


def findings(stack, alert):
    """The sentences that the alert's email would have now, one on each line."""
    return stack.manage("shell", "--no-imports", "--command", _FIND.format(alert)).strip()
