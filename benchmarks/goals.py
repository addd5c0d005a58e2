"""What each scenario has to reach, and the Markdown table that says whether it did."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks import judges
from benchmarks.judges import MEMORY_MB, Figures, Finding
from benchmarks.results import Results


@dataclass(frozen=True)
class Goal:
    """`judge` takes the figures of the scenarios in `needs`. With no `target` it only reports."""

    subject: str
    target: str
    needs: str
    judge: Callable[..., Finding]


_PEAK = "p99 under 1 s; no growing backlog; none missing or twice"
_PROMPT = "median under 27 ms; p99 under 100 ms"
_LARGE = "90% of the usual rate; look-ups under 50 ms"
GOALS = (
    Goal("Draining a backlog", "1,500/s", "drain", judges.fast),
    Goal("Draining, against the baseline", "30 times", "drain baseline", judges.times(30)),
    Goal("The peak as single `POST /events` calls", _PEAK, "peak-api", judges.peak),
    Goal("The peak as single `webhooks.publish` tasks", _PEAK, "peak-tasks", judges.peak),
    Goal("The peak's latency, as calls", _PROMPT, "peak-api", judges.prompt),
    Goal("The peak's latency, as tasks", _PROMPT, "peak-tasks", judges.prompt),
    Goal("The peak as Kafka records", _PEAK, "peak-kafka", judges.peak),
    Goal("The peak as rows of an outbox", _PEAK, "peak-outbox", judges.peak),
    Goal("The same, beside a long transaction", "the rate holds", "outbox-dump", judges.rate_holds),
    Goal(
        "Memory of all processes at the peak",
        f"under {MEMORY_MB} MB by PSS",
        "peak-api",
        judges.all_memory,
    ),
    Goal("Single events at 100 a second", "median under 15 ms", "light", judges.median_under(15)),
    Goal("One event on an idle system", "median under 50 ms", "idle", judges.median_under(50)),
    Goal(
        "The peak while 500 endpoints hang and one has a backlog",
        "healthy p99 under 1 s; the hanging are suspended",
        "hanging",
        judges.hanging,
    ),
    Goal("The peak with 300 ms receivers", "the rate holds", "slow", judges.rate_holds),
    Goal("Draining with 28,000 endpoints and a long history", _LARGE, "large", judges.near_usual),
    Goal("The same, spread over all 28,000", _LARGE, "large-spread", judges.near_usual),
    Goal("Held deliveries after a verify", "all go out; the API answers", "held", judges.held),
    Goal(
        "Other events beside a stopped backlog",
        "median under 10 ms; none of it is sent",
        "stopped",
        judges.stopped,
    ),
    Goal("Withdrawing a stopped backlog", "under a minute", "withdraw", judges.withdrawn),
    Goal("API lists and filters, first and last page", "under 100 ms", "lists", judges.pages(100)),
    Goal("Admin pages", "under 500 ms", "admin", judges.pages(500)),
    Goal("Expiring a day beside the peak", "seconds; p99 under 1 s", "retention", judges.expiry),
    Goal("An hour at the peak", "p99 under 1 s; nothing keeps growing", "soak", judges.soak),
    Goal("The peak with every endpoint ordered", _PEAK, "ordered", judges.peak),
    Goal("Tracing every event: CPU for each delivery", "", "traced peak-api", judges.tracing_cost),
    Goal("Signed inbound events", "500/s; answers under 2 s", "inbound", judges.inbound),
    Goal("The peak from a cold start", "p99 under 2 s", "cold", judges.cold),
    Goal(
        "Two dispatchers, against one", "CPU within 10%", "two-dispatchers drain", judges.same_cpu
    ),
    Goal("Draining to receivers that close each connection", "1,500/s", "closing", judges.fast),
    Goal(
        "32 callers with single events, against batches",
        "0.7 times",
        "callers",
        judges.near_batches,
    ),
    Goal(
        "A publish with 5,000 types in the catalogue", "within 20%", "many-types", judges.many_types
    ),
    Goal(
        "The web process's CPU for an event with 200 filters on a list of 990 items",
        "under 10 ms",
        "filters",
        judges.filters_cost("one_list", 10),
    ),
    Goal(
        "The same at every limit of filters and payload",
        "",
        "filters",
        judges.filters_cost("limits", None),
    ),
    Goal("Statements while idle", "at most 10/s for each dispatcher", "quiet", judges.quiet),
    Goal(
        "Catching up, with receivers that take 1 s",
        "as many open with 16 dispatchers as with one; about 500 at most to a shared host",
        "catching-up",
        judges.catching_up,
    ),
    Goal(
        "The peak, with one endpoint that also gets every event",
        f"for it and for the others: {_PEAK}",
        "everything",
        judges.takes_everything,
    ),
    Goal(
        "The peak, while that endpoint hangs and then catches up",
        "the others' p99 under 1 s; none missing or twice",
        "everything-down",
        judges.delays_nobody,
    ),
    Goal("400/s to one endpoint that takes 1 s", "it keeps up", "busy-endpoint", judges.keeps_up),
    Goal(
        "One subject at an ordered endpoint", "100/s, and 50/s", "one-subject", judges.one_subject
    ),
    Goal(
        "A dispatcher's memory while its connections are replaced",
        "the second half of an hour within 5% of the first",
        "churn",
        judges.levels_off,
    ),
    Goal("Stored for each delivery", "2,000 bytes", "peak-api", judges.stored),
    Goal("Memory as the backlog grows", "within 10%", "deep-backlog drain", judges.flat),
)


def table(results: Results) -> str:
    rows = [("Scenario", "Goal", "Measured", "Met"), ("---",) * 4, *_rows(results)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _rows(results: Results) -> Iterator[tuple[str, str, str, str]]:
    for goal in GOALS:
        if not all(name in results for name in goal.needs.split()):
            continue
        runs = [results[name] for name in goal.needs.split()]
        finished = not any("error" in run for run in runs)
        text, met = goal.judge(*runs) if finished else ("could not finish", False)
        yield goal.subject, goal.target, text, _verdict(met, runs)
    if sized := {name: run for name, run in results.items() if run.get("dispatcher_peak_mb")}:
        name = max(sized, key=lambda name: sized[name]["dispatcher_peak_mb"])
        most = sized[name]["dispatcher_peak_mb"]
        text = f"{most} MB in `{name}`, the most of {len(sized)} scenarios"
        verdict = _verdict(most < MEMORY_MB, list(sized.values()))
        yield "Memory of a dispatcher", f"under {MEMORY_MB} MB", text, verdict


def _verdict(met: bool | None, runs: list[Figures]) -> str:
    """A run at other sizes than the goal's says so."""
    changed = {name: n for run in runs for name, n in run["run"]["changed_options"].items()}
    options = " ".join(f"--{name.replace('_', '-')} {n}" for name, n in changed.items())
    word = {True: "yes", False: "**no**", None: ""}[met]
    return f"{word} (with `{options}`)".strip() if options else word
