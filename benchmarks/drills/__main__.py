"""`python -m benchmarks.drills [NAME...] [--short]`. Exits 1 if a promise is broken."""

import argparse
import multiprocessing
import os
import signal
import sys
from functools import partial
from pathlib import Path

from benchmarks.drills import report
from benchmarks.drills.catalogue import DRILLS
from benchmarks.drills.run import run_and_tell
from benchmarks.drills.site import FULL, SHORT
from testbed import MissingProgramError

RESULTS = Path(__file__).resolve().parent.parent / "results"
NAMES = [drill.name for drill in DRILLS]


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.drills",
        description="Break one part of the service under load, and check that nothing is lost.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NAMES)}")
    parser.add_argument("--short", action="store_true", help="light, brief and side by side")
    parser.add_argument("--output", type=Path, help="default: benchmarks/results/drills-FORM.json")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"there is no drill {unknown[0]!r}. Choose from: {', '.join(NAMES)}")
    names = [name for name in NAMES if name in (options.names or NAMES)]
    form = SHORT if options.short else FULL

    print(f"Running {len(names)} in {form.name} form, {form.side_by_side} at a time.", flush=True)
    # A process each, so that one drill's receiver and load never wait for another's. A session
    # each too: Linux shares the CPU out by session, and a starved receiver would time out.
    spawn = multiprocessing.get_context("spawn")
    with spawn.Pool(min(form.side_by_side, len(names)), initializer=os.setsid) as pool:
        verdicts = list(filter(None, pool.imap(partial(run_and_tell, form=form), names)))

    if verdicts:
        output = options.output or RESULTS / f"drills-{form.name}.json"
        report.write_json(output, form, verdicts)
        print(f"\n{report.table(verdicts)}\n\nWrote {output}")
    passed = sum(not verdict.broken for verdict in verdicts)
    print(f"{passed} of {len(names)} drills kept every promise.")
    return int(passed < len(names))


if __name__ == "__main__":
    # The drills have sessions of their own, so only leaving the pool's block ends them.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except MissingProgramError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
