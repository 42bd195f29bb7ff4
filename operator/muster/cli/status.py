"""`muster status`."""

import asyncio
import sys
import time
from collections.abc import Iterator

import click
import msgspec

from muster.advice.books import Books
from muster.advice.leaders import not_running
from muster.advice.overview import Overview, PoolView, QueueView, overview, status_of_default
from muster.api import kinds
from muster.api.names import DEFAULT_QUEUE
from muster.api.quantity import parse_quantity
from muster.api.queue import QueueStatus
from muster.api.reasons import plural
from muster.cli.output import print_json, print_table, say, warn
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.kube.client import ApiError, Client
from muster.kube.survey import leases, permitted

EVERY = 1.0
REST, LONGEST_PAUSE = 5, 15.0
"""With --watch, a slow look is followed by a pause this many times as long, up to so many seconds."""
MOST_PODS = 20_000
"""A larger cluster is not read for the sake of one row."""
BAR = 8
_EIGHTHS = " ▏▎▍▌▋▊▉"


def _number(text: str) -> float:
    try:
        return max(0.0, float(parse_quantity(text)))
    except ValueError:  # Somebody else has written the status.
        return 0.0


def _figure(text: str) -> str:
    """Shares are fractions, and bytes are many."""
    number = _number(text)
    for power, unit in ((50, "Pi"), (40, "Ti"), (30, "Gi"), (20, "Mi")):
        if number >= 2**power:
            return f"{round(number / 2**power, 1):g}{unit}"
    return f"{round(number, 1 if number >= 1 else 3):.7g}"


def _bar(part: float) -> str:
    whole, rest = divmod(max(round(min(part, 1.0) * BAR * 8), part > 0), 8)
    return ("█" * whole + _EIGHTHS[rest].strip()).ljust(BAR, "·")


def _tree(queues: list[QueueView], stem: str | None = None) -> Iterator[tuple[str, QueueView]]:
    for queue in queues:
        twig, below = ("└─ ", "   ") if queue is queues[-1] else ("├─ ", "│  ")
        yield queue.name if stem is None else stem + twig + queue.name, queue
        yield from _tree(queue.children, "" if stem is None else stem + below)


def _draw_pool(pool: PoolView, resource: str) -> None:
    facts = [] if pool.nodes is None else [plural(pool.nodes, "node")]
    facts += [f"{pool.usage} used"] if pool.usage else []
    say(f"Pool {pool.name}{': ' if facts else ''}{', '.join(facts)}. Figures in {resource}.", bold=True)
    tree = list(_tree(pool.queues))
    amounts = [[each.get(resource) for each in (q.used, q.guaranteed, q.share, q.limit)] for _, q in tree]
    # All bars have one scale: the pool, if its size is known.
    figures, _, scarcest = (pool.usage or "").partition(" ")
    scale = _number(figures.partition("/")[2]) if scarcest == resource else 0.0
    scale = scale or max((_number(text) for row in amounts for text in row if text), default=0.0) or 1.0
    rows = [["QUEUE", "USED", "GUARANTEED", "SHARE", "LIMIT", "RUNNING", "WAITING", "STATE"]]
    for (label, queue), (used, *terms) in zip(tree, amounts, strict=True):
        bars = [f"{_bar(_number(text) / scale)} {_figure(text)}" if text else "-" for text in (used or "0", *terms)]
        row = [label, *bars, f"{queue.running_groups:,}", f"{queue.waiting_groups:,}", queue.state]
        unknown = [label, "?", "-", "?", "-", "?", "?", f"Open (create Queue {queue.name} to see its use)"]
        rows.append(row if queue.reported else unknown)
    print_table(rows)


def draw(view: Overview, resource: str | None) -> None:
    if view.not_running:
        say(f"{view.not_running} These are the last figures that it wrote.", bold=True, colour="red")
    for pool in view.pools:
        if pool is not view.pools[0]:
            click.echo()
        _draw_pool(pool, resource or pool.resource)
    queues = [queue for pool in view.pools for root in pool.queues for queue in root.walk()]
    known = {name for q in queues for amounts in (q.used, q.guaranteed, q.share, q.limit) for name in amounts}
    if resource and known and resource not in known:
        warn(f"no queue has figures for {resource}. They have them for: {', '.join(sorted(known))}.")
    for problem in view.problems:
        warn(problem)


async def _default(client: Client) -> QueueStatus | None:
    """Without an object, queue `default` has no status to read. None if the cluster is hidden or too large."""
    try:
        page = msgspec.json.decode(await client.send("GET", kinds.PODS.path(), query={"limit": "1"}))
    except ApiError as error:
        if error.status == 403:
            return None
        raise
    if page["metadata"].get("remainingItemCount", 0) >= MOST_PODS:
        return None
    wanted = list(Intake(Cluster()).feeds)
    listed = dict(zip(wanted, await asyncio.gather(*(permitted(client, kind) for kind in wanted)), strict=True))
    if any(items is None and not kind.owner for kind, items in listed.items()):
        return None
    return status_of_default({kind: items or () for kind, items in listed.items()}, time.time())


async def _look(client: Client, pool: str | None) -> Overview:
    queues, policies, leaders = await asyncio.gather(
        permitted(client, kinds.QUEUES), permitted(client, kinds.POLICIES), leases(client)
    )
    if queues is None or policies is None:
        raise click.ClickException(
            "you may not list Queues and SchedulingPolicies. Ask an administrator for the role muster-viewer."
        )
    books = Books({kinds.QUEUES: queues, kinds.POLICIES: policies}, time.time())
    if pool is not None and pool not in books.cluster.pools:
        raise click.ClickException(f"there is no pool {pool!r}. There are: {', '.join(books.cluster.pools)}.")
    default = None if books.find(kinds.QUEUES, "", DEFAULT_QUEUE) else await _default(client)
    view = overview(books.cluster, not_running(leaders, books.cluster.shards.all, books.now), default)
    view.pools = [each for each in view.pools if pool in (None, each.name)]
    return view


async def status(client: Client, pool: str | None, resource: str | None, watch: bool, as_json: bool) -> None:
    began = time.monotonic()
    view, shown = await _look(client, pool), None
    while True:
        if view != shown and as_json:
            print_json(view)
        elif view != shown:
            if watch and sys.stdout.isatty():
                click.clear()
            elif shown:
                click.echo()
            draw(view, resource)
        if not watch:
            return
        shown = view
        await asyncio.sleep(max(EVERY, min(LONGEST_PAUSE, REST * (time.monotonic() - began))))
        began = time.monotonic()
        try:
            view = await _look(client, pool)
        except ApiError as error:
            warn(f"{error}. Trying again.")
