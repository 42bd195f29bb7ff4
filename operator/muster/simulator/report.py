"""One self-contained page: the figures, and plots as inline SVG."""

from collections.abc import Sequence
from html import escape

import numpy as np

from muster.api.duration import format_duration
from muster.api.quantity import format_amount
from muster.cluster.nodes import Floats
from muster.simulator.record import Record
from muster.simulator.summary import Summary
from muster.simulator.tables import Table, sentences, tables

WIDTH, HEIGHT, COLUMNS = 800, 240, 400
COLOURS = ("#3b6fb6", "#e08a2e", "#3f9b6d", "#c5504b", "#8668b8", "#8a6b4d", "#d071ab", "#7d8590")
_STYLE = """body{font:15px/1.5 system-ui,sans-serif;max-width:920px;margin:2rem auto;padding:0 1rem;color:#1f2328}
table{border-collapse:collapse;margin:1.5rem 0}td,th{padding:.2rem 1.2rem .2rem 0;text-align:left}
th{font-size:12px;color:#59636e;border-bottom:1px solid #d1d9e0}svg{width:100%;font-size:12px}text{fill:#59636e}
i{display:inline-block;width:.8em;height:.8em;margin:0 .3em 0 1em}"""


def _plot(title: str, marks: list[str], names: Sequence[str], xs: Sequence[str], ys: Sequence[str]) -> str:
    axes = []
    for index, label in enumerate(ys):
        y = HEIGHT - index * HEIGHT / (len(ys) - 1)
        axes.append(
            f'<path d="M0 {y}H{WIDTH}" stroke="#d1d9e0"/><text x="-8" y="{y + 4}" '
            f'text-anchor="end">{escape(label)}</text>'
        )
    for index, label in enumerate(xs):
        axes.append(
            f'<text x="{index * WIDTH / (len(xs) - 1)}" y="{HEIGHT + 18}" text-anchor="middle">{escape(label)}</text>'
        )
    legend = "".join(
        f'<i style="background:{colour}"></i>{escape(name)}' for name, colour in zip(names, COLOURS, strict=False)
    )
    frame = f'<svg viewBox="-70 -10 {WIDTH + 110} {HEIGHT + 36}" role="img" aria-label="{escape(title)}">'
    return f"<h2>{escape(title)}</h2>{frame}{''.join(axes + marks)}</svg><p>{legend}</p>"


def _points(heights: Floats) -> list[str]:
    return [
        f"{x:.1f},{HEIGHT * (1 - y):.1f}" for x, y in zip(np.linspace(0, WIDTH, len(heights)), heights, strict=True)
    ]


def _use(record: Record, resource: str) -> str:
    """Each column is the mean over its time, so that short peaks count for what they were."""
    span = record.end - record.start or 1.0
    steps: dict[str, list[tuple[float, int]]] = {}
    for at, changed in record.use:
        for queue, held in changed.items():
            steps.setdefault(queue, [(0.0, 0)]).append((min(span, at - record.start), held.get(resource, 0)))
    means = {}
    for queue, points in steps.items():
        times, amounts = np.array([*points, (span, 0)], float).T
        area = np.concatenate([[0], np.cumsum(np.diff(times) * amounts[:-1])])
        means[queue] = np.diff(np.interp(np.linspace(0, span, COLUMNS + 1), times, area)) * COLUMNS / span
    names = sorted(means, key=lambda queue: -means[queue].sum())
    layers = [means[name] for name in names]
    if len(names) > len(COLOURS):
        shown = len(COLOURS) - 1
        names, layers = [*names[:shown], "others"], [*layers[:shown], np.sum(layers[shown:], axis=0)]
    tops = np.cumsum([np.zeros(COLUMNS), *layers], axis=0)
    most = round(tops.max()) or 1
    marks = [
        f'<polygon fill="{colour}" points="{" ".join(_points(top / most) + _points(bottom / most)[::-1])}"/>'
        for bottom, top, colour in zip(tops, tops[1:], COLOURS, strict=False)
    ]
    times_shown = [format_duration(span * part / 4) for part in range(5)]
    return _plot(
        f"Use of {resource} by queue",
        marks,
        names,
        times_shown,
        [format_amount(resource, most * part / 2) for part in range(3)],
    )


def _waits(record: Record) -> str:
    waits: dict[str, list[float]] = {}
    for job in record.jobs.values():
        waits.setdefault(job.queue, []).append(np.inf if job.started is None else job.started - job.submitted)
    longest = max((wait for own in waits.values() for wait in own if wait < np.inf), default=0.0)
    names = sorted(waits, key=lambda queue: -len(waits[queue]))[: len(COLOURS)]
    limits = np.geomspace(1, max(60.0, longest + 1), COLUMNS + 1)
    curves = (np.searchsorted(sorted(waits[name]), limits, "right") / len(waits[name]) for name in names)
    marks = [
        f'<polyline fill="none" stroke-width="2" stroke="{colour}" points="{" ".join(_points(curve))}"/>'
        for curve, colour in zip(curves, COLOURS, strict=False)
    ]
    return _plot(
        "Jobs that started within",
        marks,
        names,
        list(map(format_duration, limits[:: COLUMNS // 5])),
        ["0%", "50%", "100%"],
    )


def _table(table: Table) -> str:
    rows = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * len(table)], table, strict=False)
    )
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def page(summary: Summary, record: Record) -> str:
    head = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Muster simulation</title><style>{_STYLE}</style>'
    )
    words = f"<h1>Muster simulation</h1><p>{'<br>'.join(map(escape, sentences(summary)))}</p>"
    return "\n".join(
        [head, words, _use(record, summary.resource), _waits(record), *map(_table, tables(summary)), "</html>\n"]
    )
