"""Every scenario, in the order in which they run."""

from benchmarks.scenarios import (
    admin,
    aged,
    churn,
    dispatchers,
    draining,
    filtering,
    held,
    inbound,
    lists,
    one_endpoint,
    peak,
    single,
    soak,
    stopped,
)

SCENARIOS = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (
        draining.drain,
        draining.baseline,
        draining.two_dispatchers,
        draining.closing,
        draining.deep_backlog,
        peak.peak_api,
        peak.peak_tasks,
        peak.peak_kafka,
        peak.ordered,
        peak.traced,
        peak.cold,
        peak.hanging,
        peak.slow,
        single.idle,
        single.light,
        single.callers,
        single.many_types,
        dispatchers.quiet,
        dispatchers.catching_up,
        one_endpoint.busy_endpoint,
        one_endpoint.one_subject,
        filtering.filters,
        inbound.inbound,
        held.held,
        stopped.stopped,
        aged.aged,
        aged.retention,
        soak.soak,
        churn.churn,
        # These share one database, which they change: the order matters.
        lists.lists,
        admin.admin,
        aged.large,
        aged.large_spread,
    )
}
