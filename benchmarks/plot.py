"""Latency and backlog, second by second, for each scenario that offered the peak."""

import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from benchmarks.results import Results


def draw(results: Results, path: Path) -> bool:
    """Return whether there was anything to draw."""
    runs = {name: run for name, run in results.items() if "p99_ms_series" in run}
    if not runs:
        return False
    figure = Figure(figsize=(max(6, 3.2 * len(runs)), 5), layout="constrained")
    grid = figure.subplots(2, len(runs), sharex="col", sharey="row", squeeze=False)
    for (name, run), (latency, backlog) in zip(runs.items(), grid.T, strict=True):
        for rank, label, colour in (("p99", "p99", "#d55e00"), ("p50", "median", "#0072b2")):
            values = [math.nan if ms is None else ms for ms in run[f"{rank}_ms_series"]]
            latency.plot(values, color=colour, linewidth=1, label=label)
        latency.axhline(1000, color="grey", linestyle="--", linewidth=1, label="goal for p99")
        latency.set(title=name, yscale="log")
        backlog.plot(run["backlog_series"], color="#009e73", linewidth=1)
        backlog.set_xlabel("seconds")
        for axes in (latency, backlog):
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
    grid[0, 0].set_ylabel("publish to arrival (ms)")
    grid[0, 0].legend(frameon=False, fontsize="small")
    grid[1, 0].set(ylabel="offered, not yet arrived", ylim=(0, None))
    figure.savefig(path, dpi=110)
    return True
