"""A summary in words and rows, for both the terminal and the report."""

from muster.api.duration import format_duration
from muster.api.reasons import plural
from muster.simulator.summary import Figures, Summary

MOST_STUCK = 20
Table = list[list[str]]
"""The first row is the header."""


def _figures(title: str, rows: dict[str, Figures]) -> Table:
    table = [[title, "JOBS", "STARTED", "MEAN WAIT", "MEDIAN", "LONGEST", "SLOWDOWN"]]
    for name, each in rows.items():
        waits = (
            "-" if wait is None else format_duration(wait)
            for wait in (each.mean_wait, each.median_wait, each.longest_wait)
        )
        slowdown = "-" if each.mean_slowdown is None else f"{each.mean_slowdown:,.1f}"
        table.append([name, f"{each.jobs:,}", f"{each.started:,}", *waits, slowdown])
    return table


def sentences(summary: Summary) -> list[str]:
    use = ", ".join(f"{resource} {part:.1%}" for resource, part in summary.utilisation.items()) or "none"
    started = f"{summary.all.started:,} of {plural(summary.all.jobs, 'job')} started."
    lines = [f"Simulated {format_duration(summary.seconds)}. {started}", f"Utilisation: {use}."]
    evictions = ", ".join(f"{count:,} {reason}" for reason, count in summary.evictions.items())
    lost = f"Work lost: {summary.hours_lost:,.2f} hours of {summary.resource}."
    lines.append(f"Pods evicted: {evictions}. {lost}" if evictions else "No pod was evicted.")
    if summary.ignored:
        lines.append(f"Ignored: {', '.join(f'{count:,} {kind}' for kind, count in summary.ignored.items())}.")
    return lines


def tables(summary: Summary) -> list[Table]:
    found = [_figures("QUEUE", summary.by_queue | {"(all)": summary.all}), _figures("PODS", summary.by_size)]
    if stuck := summary.never_started:
        rows = [[each.name, each.reason, each.message] for each in stuck[:MOST_STUCK]]
        more = [[f"and {len(stuck) - MOST_STUCK:,} more", "", "-o json lists them all."]] if stuck[MOST_STUCK:] else []
        found.append([["LEFT WAITING", "REASON", "MESSAGE"], *rows, *more])
    return found
