"""`python -m benchmarks [SCENARIO...]`. Exits 1 if a scenario could not finish."""

import argparse
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

from benchmarks import goals, plot, ratios, results, sizing
from benchmarks.catalogue import SCENARIOS
from benchmarks.lab import Lab, say
from benchmarks.options import Options
from testbed import MissingProgramError


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure the Procfile's processes on PostgreSQL, Redis and nginx.",
        epilog="scenarios:\n"
        + "\n".join(f"  {name:17}{run.__doc__}" for name, run in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="SCENARIO", help="default: all of them")
    for option in fields(Options):
        default = f" (default {option.default:,})" if option.default else ""
        add(
            f"--{option.name.replace('_', '-')}",
            type=_positive,
            default=option.default,
            metavar="N",
            help=option.metadata["help"] + default,
        )
    add(
        "--against",
        type=_checkout,
        metavar="CHECKOUT",
        help="run each scenario on that checkout first, and give the ratios",
    )
    add("--pause", action="store_true", help="wait for Enter whenever history has been stored")
    add("--report", action="store_true", help="run nothing; report the stored results")
    add(
        "--statements",
        action="store_true",
        help="show PostgreSQL's costliest statements",
    )
    add(
        "--output",
        type=Path,
        default=Path(__file__).parent / "results",
        metavar="FOLDER",
        help="default: benchmarks/results",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in SCENARIOS]:
        parser.error(f"there is no scenario {unknown[0]!r}. Choose from: {', '.join(SCENARIOS)}")
    return arguments


def _positive(text: str) -> int:
    digits = text.replace(",", "").replace("_", "")
    if not digits.isdecimal() or int(digits) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(digits)


def _checkout(text: str) -> Path:
    path = Path(text).expanduser().resolve()
    if not (path / "benchmarks" / "seed.py").exists():
        raise argparse.ArgumentTypeError(f"{text!r} is not a checkout of this project")
    return path


def run(arguments: argparse.Namespace, path: Path) -> list[str]:
    """Save each scenario's figures as it ends. Return the names of those that failed."""
    options = Options(**{o.name: getattr(arguments, o.name) for o in fields(Options)})
    failed = []
    logs, flags = arguments.output / "logs", {"statements": arguments.statements}
    labs = [Lab(options, logs, pause=arguments.pause, **flags)]
    if arguments.against:
        labs.insert(0, Lab(options, logs / "against", checkout=arguments.against, **flags))
    with ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, labs))
        about = {lab: results.describe_run(lab) for lab in labs}
        for name in [name for name in SCENARIOS if name in (arguments.names or SCENARIOS)]:
            *others, ours = [measure(lab, name) | {"run": about[lab]} for lab in labs]
            results.save(path, name, ours | ({"against": others[0]} if others else {}))
            if any("error" in figures for figures in (*others, ours)):
                failed.append(name)
    return failed


def measure(lab: Lab, name: str) -> dict[str, Any]:
    say(f"{name}, in {lab.checkout}: {SCENARIOS[name].__doc__}")
    lab.scenario = name
    try:
        figures = SCENARIOS[name](lab)
    except MissingProgramError:
        raise
    except Exception as error:  # One that cannot finish must not cost the others.
        traceback.print_exc()
        figures = {"error": repr(error)[:500]}
    for figure, value in figures.items():
        if not figure.endswith("_series"):
            say(f"  {figure}: {value}")
    return figures


def main() -> int:
    arguments = parse()
    path = arguments.output / "benchmark.json"
    failed = [] if arguments.report else run(arguments, path)
    stored = results.read(path)
    parts = [ratios.table(stored), goals.table(stored), sizing.table(stored), f"Figures: {path}"]
    print("\n" + "\n\n".join(filter(None, parts)))
    if plot.draw(stored, picture := arguments.output / "latency.png"):
        print(f"Plot: {picture}")
    if failed:
        print(f"Could not finish: {', '.join(failed)}. See {arguments.output / 'logs'}")
    return int(bool(failed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MissingProgramError as error:
        sys.exit(str(error))
