"""An estimate for ten times the peak, in proportion to what `peak-api` and `aged` measured."""

import math

from benchmarks.results import Results

TARGET = 15_000
RETENTION_DAYS = 30
# Python keeps a process to about one core. The rest is room for bursts and for draining.
BUSY = 0.6


def table(results: Results) -> str:
    run, aged = results.get("peak-api", {}), results.get("aged", {})
    # A new database's indexes fit in memory, which makes its writes several times too cheap.
    if "cpu_us_per_delivery" not in run or "cpu_us_per_delivery" not in aged:
        return ""
    rows = [("Part", "Measured", f"Estimate for {TARGET:,}/s"), ("---",) * 3]
    counts = {}
    for part, name, unit, measured in (
        ("`web`", "web", "processes", run),
        ("`dispatcher`", "dispatcher", "processes", run),
        ("PostgreSQL", "postgres", "cores", aged),
    ):
        cost = measured["cpu_us_per_delivery"].get(name, 0)
        needed = counts[name] = math.ceil(cost * TARGET / 1e6 / BUSY)
        rows.append((part, f"{cost:,} µs of CPU per delivery", f"{needed} {unit}"))
    stored, wal = run["bytes_per_delivery"], aged["wal_bytes_per_delivery"]
    read = aged["blocks_read_per_delivery"]
    terabytes = stored * TARGET * 86_400 * RETENTION_DAYS / 1e12
    connections = run["database_connections"]
    most = connections * max(counts["web"], counts["dispatcher"])
    rows += [
        ("Database connections", f"{connections} in all", f"at most {most}"),
        (
            f"Disk for {RETENTION_DAYS} days",
            f"{stored:,} bytes per delivery",
            f"{terabytes:,.0f} TB",
        ),
        ("Write-ahead log", f"{wal:,} bytes per delivery", f"{wal * TARGET / 1e6:,.0f} MB/s"),
        ("Random reads", f"{read} blocks per delivery", f"{read * TARGET:,.0f}/s"),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
