"""An answer of `muster explain`, for people."""

import contextlib
import shlex
from collections.abc import Iterator

import msgspec

from muster.advice.answer import Answer
from muster.advice.edits import Edit
from muster.api.duration import Instant, format_duration, parse_instant
from muster.api.reasons import plural
from muster.cli.output import say

INDENT = 13
_HEADLINES = {
    "Waiting": "is waiting",
    "Growing": "is running, and more of its pods wait",
    "Running": "is running",
    "Ended": "has ended",
    "Absent": "is not waiting",
    "NotMuster": "is for another scheduler",
}


def _when(text: str, now: Instant) -> str:
    with contextlib.suppress(ValueError):
        ahead = parse_instant(text) - now
        return f"{text} ({f'in {format_duration(ahead)}' if ahead > 0 else f'{format_duration(-ahead)} ago'})"
    return text or "Earlier"


def _how(edit: Edit) -> str:
    patch = msgspec.json.encode(edit.patch).decode()
    if edit.create:
        metadata = {"name": edit.names[0]} | ({"namespace": edit.namespace} if edit.namespace else {})
        manifest = {"apiVersion": edit.api_version, "kind": edit.kind, "metadata": metadata} | edit.patch
        return f"echo {shlex.quote(msgspec.json.encode(manifest).decode())} | kubectl create -f -"
    if edit.resubmit:
        return f"Submit it again, with this in the pod template: {patch}"
    # Other schedulers have a Queue and a PodGroup too.
    kind = edit.kind.lower() + ("" if edit.kind == "Pod" else f".{edit.api_version.partition('/')[0]}")
    scope = ["-n", edit.namespace] if edit.namespace else []
    return shlex.join(["kubectl", *scope, "patch", kind, *edit.names, "--type=merge", "-p", patch])


def _sections(answer: Answer, now: Instant) -> Iterator[tuple[str, list[str]]]:
    yield "By now", [answer.recomputed]
    yield "About", [answer.about]
    asked = []
    for like in answer.asked:
        each = ", ".join(f"{amount} {resource}" for resource, amount in like.each.items()) or "no requests"
        asked.append(f"{plural(like.count, f'{like.role} pod'.lstrip())} with {each}")
    yield "Asked for", [*asked, ", ".join(answer.terms)]
    place = f", number {answer.position:,}" if answer.position else ""
    others = f" of {answer.waiting_in_queue:,} waiting" if place and answer.waiting_in_queue else ""
    yield "Queue", [answer.queue and answer.queue + place + others]
    limits = []
    for limit in answer.limits:
        what = f"{limit.resource} {limit.scope}".rstrip()
        limits.append(f"queue {limit.queue}: {limit.used} of {limit.limit} {what} in use, {limit.needed} needed")
    yield "Limits", limits
    nodes = []
    for pool, causes in answer.nodes.items():
        where = f"in pool {pool}, " if len(answer.nodes) > 1 else ""
        for cause in causes:
            nearest = f". Nearest: {', '.join(cause.nearest)}" if cause.nearest else ""
            nodes.append(f"{where}{cause.count:,} {cause.cause}{nearest}")
    yield "Nodes", nodes
    yield "Preemption", [answer.preemption]
    yield "Start", [f"By {_when(answer.estimated_start, now)}" if answer.estimated_start else answer.start_note]
    if evicted := answer.evicted:
        yield "Evicted", [f"{_when(evicted.at, now)}, {evicted.reason}: {evicted.message}"]
    changes = []
    for change in answer.changes:
        changes += [change.message, *(f"  {_how(edit)}" for edit in change.edits)]
    yield "To start it", changes


def print_answer(answer: Answer, now: Instant) -> None:
    if answer.not_running:
        say(answer.not_running, bold=True, colour="red")
    reason = f": {answer.reason}" if answer.reason else "."
    say(f"{answer.subject} {_HEADLINES[answer.state]}{reason}", bold=True)
    say(answer.message)
    rows = [
        f"{'' if index else title:{INDENT}}{line}"
        for title, lines in _sections(answer, now)
        for index, line in enumerate(filter(None, lines))
    ]
    for row in ["", *rows] if rows else ():
        say(row)
