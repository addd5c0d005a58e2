"""The format in force, which says what may be stored while two releases run side by side.

During an upgrade, the last release's `web` and `worker` go on accepting events. They would misread
or ignore what only this release knows of, so that has to wait. Dispatchers are started last, and
the first of them raises the format.
"""

from webhooks.contract.refusals import Conflict
from webhooks.models import DataFormat

# The format that this release writes. A database that has never been upgraded has it, and no row.
NEWEST = 3


def in_force() -> int:
    return DataFormat.objects.values_list("number", flat=True).first() or NEWEST


def require_newest(feature: str, field: str = "") -> None:
    """Refuse a `feature`, such as "A stop", that the last release's processes would get wrong."""
    if in_force() < NEWEST:
        raise Conflict(
            f"{feature} has to wait until the service's upgrade is finished. Its operators finish "
            "it by replacing every web, worker and beat process, and then starting a dispatcher.",
            field,
        )


def raise_to_newest() -> bool:
    """Returns whether this call raised it."""
    return bool(DataFormat.objects.filter(number__lt=NEWEST).update(number=NEWEST))
