"""How far we trust clocks."""

from datetime import timedelta

# How far the clocks of two healthy machines may differ. A stored time that lies further in the
# future than this was written by a clock that has since been corrected.
TOLERANCE = timedelta(seconds=5)
