"""The least changes that would let a group start, found by trying them on the books."""

from collections.abc import Callable, Collection

from msgspec import Struct

from muster.advice.books import Books
from muster.advice.candidates import candidates
from muster.advice.case import Candidate, Case
from muster.advice.edits import Edit
from muster.api.reasons import Reason
from muster.cluster.groups import Group
from muster.cluster.ledger import Stage
from muster.cluster.pods import UNPLACED

MOST_CHANGES = 3
_WHEN = {Stage.BIND: "now", Stage.PREPARE: "once its claims are ready", Stage.NOMINATE: "once others are evicted"}


class Change(Struct):
    message: str
    edits: list[Edit]


def _least(books: Books, candidate: Candidate, uids: Collection[str], has_time: Callable[[], bool]) -> Change | None:
    """By bisection, after the two ends. If time runs out, the least that has been seen to work."""
    degrees, best = candidate.degrees, None
    low, high, probe = 0, len(degrees), 0
    while low < high and has_time():
        words, edits = candidate.propose(degrees[probe])
        if stage := books.try_out(edits, uids):
            best, high = Change(f"With {words}, it would start {_WHEN[stage]}.", edits), probe
        else:
            low = probe + 1
        probe = (low + high) // 2 if best else high - 1
    return best


def changes(books: Books, group: Group, reason: Reason, has_time: Callable[[], bool]) -> list[Change]:
    """This leaves the books with the plans of the last trial."""
    uids, found = {pod.uid for pod in group.pods(*UNPLACED)}, list[Change]()
    for candidate in candidates(Case(books, group), reason):
        if len(found) < MOST_CHANGES and (change := _least(books, candidate, uids, has_time)) and change not in found:
            found.append(change)
    return found
