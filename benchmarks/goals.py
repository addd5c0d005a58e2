"""What each scenario has to reach, and the Markdown table that says whether it did."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.results import Results

Figures = dict[str, Any]
Finding = tuple[str, bool | None]

MEMORY_MB = 500


@dataclass(frozen=True)
class Goal:
    """`judge` takes the figures of the scenarios in `needs`. With no `target` it only reports."""

    subject: str
    target: str
    needs: str
    judge: Callable[..., Finding]


def _exact(run: Figures) -> bool:
    return not (run["missing"] or run["twice"] or run.get("failed_calls"))


def _ledger(run: Figures) -> str:
    failed = sum(run.get("failed_calls", {}).values())
    calls = f", {failed:,} calls failed" if failed else ""
    return "{deliveries:,} delivered, {missing:,} missing, {twice:,} twice".format(**run) + calls


def _ms(value: float | None) -> str:
    return "never" if value is None else f"{value:,.0f} ms"


def _under(value: float | None, limit: float) -> bool:
    return value is not None and value < limit


def _rate(run: Figures) -> Finding:
    return f"{run['per_second']:,}/s; {_ledger(run)}", None if _exact(run) else False


def _fast(run: Figures) -> Finding:
    return _rate(run)[0], _exact(run) and run["per_second"] >= 1500


def _times(least: float | None) -> Callable[[Figures, Figures], Finding]:
    def judge(run: Figures, other: Figures) -> Finding:
        ratio = run["per_second"] / other["per_second"]
        text = f"{run['per_second']:,}/s against {other['per_second']:,}/s: {ratio:.2f} times"
        if run["run"] != other["run"]:
            text += ", from separate runs"
        if not (_exact(run) and _exact(other)):
            return f"{text}; {_ledger(other if _exact(run) else run)}", False
        return text, None if least is None else ratio >= least

    return judge


def _near_usual(run: Figures) -> Finding:
    text, met = _times(0.9)(run, run["usual"] | {"run": run["run"]})
    slowest = max(run["lookup_ms"].values())
    return f"{text}; the slowest look-up took {_ms(slowest)}", met and slowest < 50


def _same_cpu(two: Figures, one: Figures) -> Finding:
    more, less = (
        run["cpu_us_per_delivery"]["dispatcher"] + run["cpu_us_per_delivery"]["postgres"]
        for run in (two, one)
    )
    text = f"{more} µs against {less} µs; {_times(None)(two, one)[0]}"
    return text, _exact(two) and more <= less * 1.1


def _rate_holds(run: Figures) -> Finding:
    latency, backlog = run["latency_ms"], run["backlog"]
    text = (
        f"{run['offered_per_second']:,}/s for {run['seconds']} s: median {_ms(latency['p50'])}, "
        f"p99 {_ms(latency['p99'])}; backlog {backlog['early']:,} early, {backlog['late']:,} late; "
        f"{_ledger(run)}"
    )
    return text, _exact(run) and not run["backlog_grew"] and run["recorded_after_seconds"] < 5


def _peak(run: Figures) -> Finding:
    text, holds = _rate_holds(run)
    return text, holds and _under(run["latency_ms"]["p99"], 1000)


def _cold(run: Figures) -> Finding:
    text, _ = _rate_holds(run)
    slow = run["last_slow_second"]
    met = _exact(run) and _under(run["latency_ms"]["p99"], 2000)
    return f"{text}; the last second with p99 over 1 s was number {slow}", met


def _hanging(run: Figures) -> Finding:
    text, met = _peak(run)
    text += (
        f"; {run['suspended']} of {run['hanging']} suspended, and {run['healthy_suspended']} "
        f"healthy; {run['backlog_sent']:,} of the backlog sent meanwhile"
    )
    right = run["suspended"] == run["hanging"] and not run["healthy_suspended"]
    return text, met and right and run["backlog_sent"] > 0 and not run["backlog_twice"]


def _median_under(limit: int) -> Callable[[Figures], Finding]:
    def judge(run: Figures) -> Finding:
        latency = run["latency_ms"]
        text = f"median {_ms(latency['p50'])}, p99 {_ms(latency['p99'])}; {_ledger(run)}"
        return text, _exact(run) and _under(latency["p50"], limit)

    return judge


def _near_batches(run: Figures) -> Finding:
    return _times(0.7)(run, run["batches"] | {"run": run["run"]})


def _many_types(run: Figures) -> Finding:
    many, usual = run["many_types_ms"], run["usual_ms"]
    return f"{many} ms against {usual} ms; {run['first_use_ms']} ms at first", many <= usual * 1.2


def _filters_cost(shape: str, limit: int | None) -> Callable[[Figures], Finding]:
    def judge(figures: Figures) -> Finding:
        run, plain = figures[shape], figures[shape]["unfiltered"]
        text = (
            f"{run['web_cpu_ms']} ms, against {plain['web_cpu_ms']} ms with no filters; other "
            f"merchants' p99 {_ms(run['others_ms']['p99'])}, against "
            f"{_ms(plain['others_ms']['p99'])}"
        )
        return text, None if limit is None else run["web_cpu_ms"] < limit

    return judge


def _memory(run: Figures) -> Finding:
    sizes = run["service_pss_mb"]
    parts = ", ".join(f"{name} {size}" for name, size in sizes.items())
    return f"{sum(sizes.values())} MB: {parts}", sum(sizes.values()) < MEMORY_MB


def _flat(deep: Figures, usual: Figures) -> Finding:
    more, less = deep["dispatcher_peak_mb"], usual["dispatcher_peak_mb"]
    text = f"{more} MB with {deep['backlog']:,} due, {less} MB with {usual['deliveries']:,}"
    return text, more <= less * 1.1 and deep["arrived"] >= usual["deliveries"]


def _held(run: Figures) -> Finding:
    api = run["api_ms"]
    text = (
        f"out in {run['seconds']:.0f} s; {_ledger(run)}; {run['api_calls']} API calls meanwhile: "
        f"median {_ms(api['p50'])}, slowest {_ms(api['max'])}"
    )
    return text, _exact(run) and not run["sent_while_held"] and _under(api["max"], 2000)


def _pages(limit: int) -> Callable[[Figures], Finding]:
    def judge(run: Figures) -> Finding:
        text = (
            f"{run['pages']} pages over {run['stored']:,} deliveries: "
            f"median {_ms(run['median_ms'])}, slowest {_ms(run['slowest_ms'])}"
        )
        return text, run["slowest_ms"] < limit

    return judge


def _expiry(run: Figures) -> Finding:
    text, met = _peak(run)
    seconds = run["expired_in_seconds"]
    return f"{run['expired']:,} went in {seconds} s; {text}", met and _under(seconds, 60)


def _soak(run: Figures) -> Finding:
    outside, inside = (run[f"latency_{part}_ms"]["p99"] for part in ("outside", "inside"))
    memory, queue = run["dispatcher_mb"], run["queue_mb"]
    text = (
        f"p99 {_ms(outside)} outside the transaction and {_ms(inside)} inside; dispatcher "
        f"{memory['early']} MB early, {memory['late']} MB late; the queue's table "
        f"{queue['before']} MB before, {queue['after']} MB after, {queue['last']} MB at the end; "
        f"{_ledger(run)}"
    )
    flat = memory["late"] <= memory["early"] * 1.1 and queue["last"] <= queue["after"] * 1.05
    return text, _exact(run) and _under(outside, 1000) and flat


def _prompt(run: Figures) -> Finding:
    text, met = _median_under(27)(run)
    return text, met and _under(run["latency_ms"]["p99"], 100)


def _quiet(figures: Figures) -> Finding:
    runs = figures["one"], figures["many"]
    text = "; ".join("{statements_per_second}/s from {dispatchers}".format(**run) for run in runs)
    return text, all(run["statements_per_second"] <= 10 * run["dispatchers"] for run in runs)


def _catching_up(figures: Figures) -> Finding:
    runs = figures["one"], figures["many"]
    one, many = (run["open_to_endpoint"]["mean"] for run in runs)
    most, ever = (max(run["open_to_shared_host"][n] for run in runs) for n in ("most", "most_ever"))
    twice = sum(run["twice"] for run in runs)
    text = (
        f"{one} open with one dispatcher, {many} with {figures['many']['dispatchers']}; "
        f"at most {most} to the shared host, and {ever} as they started; {twice} twice"
    )
    return text, many >= one * 0.9 > 0 and 0 < most <= 550 and not twice


def _keeps_up(run: Figures) -> Finding:
    rate = run["last_third_per_second"]
    text = f"{rate}/s in the last third; {run['not_yet_arrived']:,} open or waiting at the end"
    sound = not (run["twice"] or run["failed_calls"])
    return text, sound and rate >= run["offered_per_second"] * 0.98


def _one_subject(run: Figures) -> Finding:
    alone, beside = run["alone_per_second"], run["beside_per_second"]
    text = f"{alone}/s alone, {beside}/s beside the peak; {run['out_of_order']} out of order"
    sound = not (run["out_of_order"] or run["twice"] or run["failed_calls"])
    return text, sound and alone >= 100 and beside >= 50


def _levels_off(run: Figures) -> Finding:
    sizes, replaced = run["dispatcher_mb_by_part"], run["times_replaced"]["least"]
    text = (
        f"each replaced {replaced} times or more; {', '.join(map(str, sizes))} MB; {_ledger(run)}"
    )
    half = len(sizes) // 2
    return text, _exact(run) and replaced >= 20 and max(sizes[half:]) <= max(sizes[:half]) * 1.05


def _inbound(run: Figures) -> Finding:
    text, holds = _rate_holds(run)
    answers = run["answer_ms"]
    said = f"answers: median {_ms(answers['p50'])}, slowest {_ms(answers['max'])}; to the merchant"
    return f"{said} at {text}", holds and _under(answers["max"], 2000)


def _tracing_cost(traced: Figures, plain: Figures) -> Finding:
    more, less = (
        sum(run["cpu_us_per_delivery"][name] for name in ("web", "dispatcher", "postgres"))
        for run in (traced, plain)
    )
    return f"{more} µs against {less} µs; {traced['spans']:,} spans; {_rate_holds(traced)[0]}", None


def _stored(run: Figures) -> Finding:
    size = run["bytes_per_delivery"]
    return f"{size:,} bytes, with its event, attempt and indexes", size <= 2000


_PEAK = "p99 under 1 s; no growing backlog; none missing or twice"
_PROMPT = "median under 27 ms; p99 under 100 ms"
_LARGE = "90% of the usual rate; look-ups under 50 ms"
GOALS = (
    Goal("Draining a backlog", "1,500/s", "drain", _fast),
    Goal("Draining, against the baseline", "30 times", "drain baseline", _times(30)),
    Goal("The peak as single `POST /events` calls", _PEAK, "peak-api", _peak),
    Goal("The peak as single `webhooks.publish` tasks", _PEAK, "peak-tasks", _peak),
    Goal("The peak's latency, as calls", _PROMPT, "peak-api", _prompt),
    Goal("The peak's latency, as tasks", _PROMPT, "peak-tasks", _prompt),
    Goal("The peak as Kafka records", _PEAK, "peak-kafka", _peak),
    Goal(
        "Memory of all processes at the peak", f"under {MEMORY_MB} MB by PSS", "peak-api", _memory
    ),
    Goal("Single events at 100 a second", "median under 15 ms", "light", _median_under(15)),
    Goal("One event on an idle system", "median under 50 ms", "idle", _median_under(50)),
    Goal(
        "The peak while 500 endpoints hang and one has a backlog",
        "healthy p99 under 1 s; the hanging are suspended",
        "hanging",
        _hanging,
    ),
    Goal("The peak with 300 ms receivers", "the rate holds", "slow", _rate_holds),
    Goal("Draining with 28,000 endpoints and a long history", _LARGE, "large", _near_usual),
    Goal("The same, spread over all 28,000", _LARGE, "large-spread", _near_usual),
    Goal("Held deliveries after a verify", "all go out; the API answers", "held", _held),
    Goal("API lists and filters, first and last page", "under 100 ms", "lists", _pages(100)),
    Goal("Admin pages", "under 500 ms", "admin", _pages(500)),
    Goal("Expiring a day beside the peak", "seconds; p99 under 1 s", "retention", _expiry),
    Goal("An hour at the peak", "p99 under 1 s; nothing keeps growing", "soak", _soak),
    Goal("The peak with every endpoint ordered", _PEAK, "ordered", _peak),
    Goal("Tracing every event: CPU for each delivery", "", "traced peak-api", _tracing_cost),
    Goal("Signed inbound events", "500/s; answers under 2 s", "inbound", _inbound),
    Goal("The peak from a cold start", "p99 under 2 s", "cold", _cold),
    Goal("Two dispatchers, against one", "CPU within 10%", "two-dispatchers drain", _same_cpu),
    Goal("Draining to receivers that close each connection", "1,500/s", "closing", _fast),
    Goal("32 callers with single events, against batches", "0.7 times", "callers", _near_batches),
    Goal("A publish with 5,000 types in the catalogue", "within 20%", "many-types", _many_types),
    Goal(
        "The web process's CPU for an event with 200 filters on a list of 990 items",
        "under 10 ms",
        "filters",
        _filters_cost("one_list", 10),
    ),
    Goal(
        "The same at every limit of filters and payload",
        "",
        "filters",
        _filters_cost("limits", None),
    ),
    Goal("Statements while idle", "at most 10/s for each dispatcher", "quiet", _quiet),
    Goal(
        "Catching up, with receivers that take 1 s",
        "as many open with 16 dispatchers as with one; about 500 at most to a shared host",
        "catching-up",
        _catching_up,
    ),
    Goal("400/s to one endpoint that takes 1 s", "it keeps up", "busy-endpoint", _keeps_up),
    Goal("One subject at an ordered endpoint", "100/s, and 50/s", "one-subject", _one_subject),
    Goal(
        "A dispatcher's memory while its connections are replaced",
        "the second half of an hour within 5% of the first",
        "churn",
        _levels_off,
    ),
    Goal("Stored for each delivery", "2,000 bytes", "peak-api", _stored),
    Goal("Memory as the backlog grows", "within 10%", "deep-backlog drain", _flat),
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
