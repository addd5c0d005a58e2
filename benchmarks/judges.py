"""For each goal, what was measured in words, and whether that meets it."""

from collections.abc import Callable
from typing import Any

Figures = dict[str, Any]
Finding = tuple[str, bool | None]

MEMORY_MB = 500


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


def fast(run: Figures) -> Finding:
    return _rate(run)[0], _exact(run) and run["per_second"] >= 1500


def times(least: float | None) -> Callable[[Figures, Figures], Finding]:
    def judge(run: Figures, other: Figures) -> Finding:
        ratio = run["per_second"] / other["per_second"]
        text = f"{run['per_second']:,}/s against {other['per_second']:,}/s: {ratio:.2f} times"
        if run["run"] != other["run"]:
            text += ", from separate runs"
        if not (_exact(run) and _exact(other)):
            return f"{text}; {_ledger(other if _exact(run) else run)}", False
        return text, None if least is None else ratio >= least

    return judge


def near_usual(run: Figures) -> Finding:
    text, met = times(0.9)(run, run["usual"] | {"run": run["run"]})
    slowest = max(run["lookup_ms"].values())
    return f"{text}; the slowest look-up took {_ms(slowest)}", met and slowest < 50


def same_cpu(two: Figures, one: Figures) -> Finding:
    more, less = (
        run["cpu_us_per_delivery"]["dispatcher"] + run["cpu_us_per_delivery"]["postgres"]
        for run in (two, one)
    )
    text = f"{more} µs against {less} µs; {times(None)(two, one)[0]}"
    return text, _exact(two) and more <= less * 1.1


def rate_holds(run: Figures) -> Finding:
    latency, backlog = run["latency_ms"], run["backlog"]
    text = (
        f"{run['offered_per_second']:,}/s for {run['seconds']} s: median {_ms(latency['p50'])}, "
        f"p99 {_ms(latency['p99'])}; backlog {backlog['early']:,} early, {backlog['late']:,} late; "
        f"{_ledger(run)}"
    )
    return text, _exact(run) and not run["backlog_grew"] and run["recorded_after_seconds"] < 5


def peak(run: Figures) -> Finding:
    text, holds = rate_holds(run)
    return text, holds and _under(run["latency_ms"]["p99"], 1000)


def cold(run: Figures) -> Finding:
    text, _ = rate_holds(run)
    slow = run["last_slow_second"]
    met = _exact(run) and _under(run["latency_ms"]["p99"], 2000)
    return f"{text}; the last second with p99 over 1 s was number {slow}", met


def hanging(run: Figures) -> Finding:
    text, met = peak(run)
    text += (
        f"; {run['suspended']} of {run['hanging']} suspended, and {run['healthy_suspended']} "
        f"healthy; {run['backlog_sent']:,} of the backlog sent meanwhile"
    )
    right = run["suspended"] == run["hanging"] and not run["healthy_suspended"]
    return text, met and right and run["backlog_sent"] > 0 and not run["backlog_twice"]


def median_under(limit: int) -> Callable[[Figures], Finding]:
    def judge(run: Figures) -> Finding:
        latency = run["latency_ms"]
        text = f"median {_ms(latency['p50'])}, p99 {_ms(latency['p99'])}; {_ledger(run)}"
        return text, _exact(run) and _under(latency["p50"], limit)

    return judge


def near_batches(run: Figures) -> Finding:
    return times(0.7)(run, run["batches"] | {"run": run["run"]})


def many_types(run: Figures) -> Finding:
    many, usual = run["many_types_ms"], run["usual_ms"]
    return f"{many} ms against {usual} ms; {run['first_use_ms']} ms at first", many <= usual * 1.2


def filters_cost(shape: str, limit: int | None) -> Callable[[Figures], Finding]:
    def judge(figures: Figures) -> Finding:
        run, plain = figures[shape], figures[shape]["unfiltered"]
        text = (
            f"{run['web_cpu_ms']} ms, against {plain['web_cpu_ms']} ms with no filters; other "
            f"merchants' p99 {_ms(run['others_ms']['p99'])}, against "
            f"{_ms(plain['others_ms']['p99'])}"
        )
        return text, None if limit is None else run["web_cpu_ms"] < limit

    return judge


def all_memory(run: Figures) -> Finding:
    sizes = run["service_pss_mb"]
    parts = ", ".join(f"{name} {size}" for name, size in sizes.items())
    return f"{sum(sizes.values())} MB: {parts}", sum(sizes.values()) < MEMORY_MB


def flat(deep: Figures, usual: Figures) -> Finding:
    more, less = deep["dispatcher_peak_mb"], usual["dispatcher_peak_mb"]
    text = f"{more} MB with {deep['backlog']:,} due, {less} MB with {usual['deliveries']:,}"
    return text, more <= less * 1.1 and deep["arrived"] >= usual["deliveries"]


def withdrawn(run: Figures) -> Finding:
    text = (
        "{withdrawn:,} in {seconds} s, after a preview of {preview_ms:,} ms; {sent:,} sent, "
        "{still_waiting:,} still waiting"
    ).format(**run)
    whole = run["withdrawn"] == run["events"] and not (run["sent"] or run["still_waiting"])
    return text, whole and run["seconds"] < 60


def stopped(run: Figures) -> Finding:
    text, met = median_under(10)(run)
    text += (
        f"; {run['stopped']:,} set aside in {run['set_aside_seconds']} s, with a median of "
        f"{_ms(run['latency_meanwhile_ms']['p50'])} meanwhile"
    )
    return text, met and not run["sent_while_stopped"]


def held(run: Figures) -> Finding:
    api = run["api_ms"]
    text = (
        f"out in {run['seconds']:.0f} s; {_ledger(run)}; {run['api_calls']} API calls meanwhile: "
        f"median {_ms(api['p50'])}, slowest {_ms(api['max'])}"
    )
    return text, _exact(run) and not run["sent_while_held"] and _under(api["max"], 2000)


def pages(limit: int) -> Callable[[Figures], Finding]:
    def judge(run: Figures) -> Finding:
        text = (
            f"{run['pages']} pages over {run['stored']:,} deliveries: "
            f"median {_ms(run['median_ms'])}, slowest {_ms(run['slowest_ms'])}"
        )
        return text, run["slowest_ms"] < limit

    return judge


def expiry(run: Figures) -> Finding:
    text, met = peak(run)
    seconds = run["expired_in_seconds"]
    return f"{run['expired']:,} went in {seconds} s; {text}", met and _under(seconds, 60)


def soak(run: Figures) -> Finding:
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


def prompt(run: Figures) -> Finding:
    text, met = median_under(27)(run)
    return text, met and _under(run["latency_ms"]["p99"], 100)


def quiet(figures: Figures) -> Finding:
    runs = figures["one"], figures["many"]
    text = "; ".join("{statements_per_second}/s from {dispatchers}".format(**run) for run in runs)
    return text, all(run["statements_per_second"] <= 10 * run["dispatchers"] for run in runs)


def catching_up(figures: Figures) -> Finding:
    runs = figures["one"], figures["many"]
    one, many = (run["open_to_endpoint"]["mean"] for run in runs)
    most, ever = (max(run["open_to_shared_host"][n] for run in runs) for n in ("most", "most_ever"))
    twice = sum(run["twice"] for run in runs)
    text = (
        f"{one} open with one dispatcher, {many} with {figures['many']['dispatchers']}; "
        f"at most {most} to the shared host, and {ever} as they started; {twice} twice"
    )
    return text, many >= one * 0.9 > 0 and 0 < most <= 550 and not twice


def keeps_up(run: Figures) -> Finding:
    rate = run["last_third_per_second"]
    text = f"{rate}/s in the last third; {run['not_yet_arrived']:,} open or waiting at the end"
    sound = not (run["twice"] or run["failed_calls"])
    return text, sound and rate >= run["offered_per_second"] * 0.98


def takes_everything(run: Figures) -> Finding:
    (text, met), own = peak(run), run["consumer"]
    p99 = own["latency_ms"]["p99"]
    text = f"that endpoint: p99 {_ms(p99)}, {_ledger(own)}. The others: {text}"
    return text, met and _exact(own) and not own["backlog_grew"] and _under(p99, 1000)


def delays_nobody(run: Figures) -> Finding:
    own = run["consumer"]
    during, otherwise = (run[f"latency_{name}_ms"]["p99"] for name in ("inside", "outside"))
    text = (
        f"the others' p99 is {_ms(during)} during it and {_ms(otherwise)} otherwise; "
        f"{_ledger(run)}. That endpoint: {_ledger(own)}, the last {own['last_after_seconds']} s "
        "after the load"
    )
    return text, peak(run)[1] and _under(during, 1000) and _exact(own)


def one_subject(run: Figures) -> Finding:
    alone, beside = run["alone_per_second"], run["beside_per_second"]
    text = f"{alone}/s alone, {beside}/s beside the peak; {run['out_of_order']} out of order"
    sound = not (run["out_of_order"] or run["twice"] or run["failed_calls"])
    return text, sound and alone >= 100 and beside >= 50


def levels_off(run: Figures) -> Finding:
    sizes, replaced = run["dispatcher_mb_by_part"], run["times_replaced"]["least"]
    text = (
        f"each replaced {replaced} times or more; {', '.join(map(str, sizes))} MB; {_ledger(run)}"
    )
    half = len(sizes) // 2
    return text, _exact(run) and replaced >= 20 and max(sizes[half:]) <= max(sizes[:half]) * 1.05


def inbound(run: Figures) -> Finding:
    text, holds = rate_holds(run)
    answers = run["answer_ms"]
    said = f"answers: median {_ms(answers['p50'])}, slowest {_ms(answers['max'])}; to the merchant"
    return f"{said} at {text}", holds and _under(answers["max"], 2000)


def tracing_cost(traced: Figures, plain: Figures) -> Finding:
    more, less = (
        sum(run["cpu_us_per_delivery"][name] for name in ("web", "dispatcher", "postgres"))
        for run in (traced, plain)
    )
    return f"{more} µs against {less} µs; {traced['spans']:,} spans; {rate_holds(traced)[0]}", None


def stored(run: Figures) -> Finding:
    size = run["bytes_per_delivery"]
    return f"{size:,} bytes, with its event, attempt and indexes", size <= 2000
