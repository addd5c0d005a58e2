"""`python -m benchmarks.compare BEFORE AFTER`: what a change costs in CPU for each delivery.

Both checkouts are deployed, and take turns under the same load, so that they share the machine's
slow and fast spells.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.lab import Lab, Site, say
from benchmarks.options import Options
from benchmarks.publishers import Calls
from benchmarks.scenarios.peak import offer, start_warm

TURNS = 5
# Well under the peak, since a backlog changes what a delivery costs.
LOAD = Options(rate=800, seconds=12)
LOGS = Path(__file__).parent / "results" / "logs"


def cost(site: Site) -> int:
    figures = offer(site, Calls(site), LOAD.seconds)
    if figures["missing"] or figures["twice"]:
        raise RuntimeError(f"{site.lab.checkout} did not deliver each event once.")
    return figures["service_cpu_us"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("checkouts", nargs=2, type=Path, metavar="CHECKOUT")
    checkouts = [path.resolve() for path in parser.parse_args().checkouts]
    with ExitStack() as stack:
        labs = [stack.enter_context(Lab(LOAD, LOGS, checkout=path)) for path in checkouts]
        sites = [stack.enter_context(lab.site()) for lab in labs]
        for site in sites:
            start_warm(site)
        turns = [[cost(site) for site in sites] for _ in range(TURNS)]
    before, after = zip(*turns, strict=True)
    for name, costs in (("before", before), ("after", after)):
        say(f"{name}: median {median(costs):,} µs of CPU per delivery, from {costs}")
    say(f"change: {median(after) / median(before) - 1:+.1%}")


if __name__ == "__main__":
    main()
