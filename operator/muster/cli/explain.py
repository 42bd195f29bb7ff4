"""`muster explain`. The engine is imported while the API server is busy with the long lists."""

import asyncio
import time
from importlib import import_module

import click

from muster.api import kinds
from muster.api.events import READ_EVENTS, Event, Lease
from muster.api.kinds import Kind
from muster.api.objects import Object
from muster.api.text import printable
from muster.cli.connection import namespace_of, with_client
from muster.cli.output import print_json, say, warn
from muster.kube.client import Client
from muster.kube.survey import Listed, Survey, leases, permitted

TRIALS_FOR = 0.6
"""Seconds in which changes are tried."""

Gathered = tuple[dict[Kind[Object], Listed], list[Event] | None, list[Lease] | None]


async def _gather(client: Client, namespace: str) -> Gathered:
    survey = Survey(client, namespace)
    survey.begin([kinds.NODES, kinds.PODS, kinds.POD_GROUPS, *kinds.OWNERS])
    await asyncio.to_thread(import_module, "muster.cli.answer_text")
    from muster.cluster.cluster import Cluster
    from muster.cluster.intake import Intake

    survey.begin(Intake(Cluster()).feeds)
    events = permitted(client, READ_EVENTS, namespace, fieldSelector="source=muster")
    listed, told, leaders = await asyncio.gather(survey.results(), events, leases(client))
    return listed, told, leaders


def explain(
    name: str, namespace: str | None, as_json: bool, kubeconfig: str | None, context: str | None, names: tuple[str, ...]
) -> None:
    namespace = namespace_of(kubeconfig, context, namespace)
    listed, events, leaders = with_client(kubeconfig, context, lambda client: _gather(client, namespace))
    from muster.advice import answer, subject
    from muster.advice.books import Books
    from muster.advice.leaders import not_running
    from muster.cli.answer_text import print_answer

    if listed[kinds.PODS].items is None:
        raise click.ClickException(f"you may not list the pods of namespace {namespace}. Choose another with -n.")
    hidden = [kind.plural for kind, each in listed.items() if not each.everywhere and not kind.owner]
    books = Books({kind: each.items or () for kind, each in listed.items()}, time.time(), names)
    idle, deadline, cut_short = not_running(leaders, books.cluster.shards.all, books.now), 0.0, False

    def has_time() -> bool:
        nonlocal deadline, cut_short
        deadline = deadline or time.monotonic() + TRIALS_FOR
        cut_short = time.monotonic() > deadline
        return not cut_short

    try:
        found = answer.explain(books, namespace, name, events or (), whole=not hidden, has_time=has_time)
    except subject.NoSubject as error:
        if idle:
            say(idle, err=True)
        raise click.ClickException(printable(str(error))) from error
    found.not_running = idle
    if as_json:
        print_json(found)
    else:
        print_answer(found, books.now)
    if hidden and found.asked:
        warn(f"you may not list all {hidden[0]}, so nodes, preemption and changes to try are left out.")
    if cut_short:
        warn("there was no time to try every change, so a smaller one may do.")
