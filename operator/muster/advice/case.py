"""One waiting group, and the ways to write an edit for it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from muster.advice.books import Books
from muster.advice.edits import Edit, Patch, at
from muster.api import kinds, objects
from muster.api.kinds import Kind
from muster.api.quantity import is_accelerator
from muster.cluster.groups import Group
from muster.cluster.pods import UNPLACED
from muster.engine import quota
from muster.engine.plan import Plan

Proposal = tuple[str, list[Edit]]
"""Words that complete "With ..., it would start", and the edits."""


class Candidate(NamedTuple):
    propose: Callable[[int], Proposal]
    degrees: Sequence[int] = (0,)
    """From the least change to the greatest."""


def fixed(words: str, *edits: Edit) -> Candidate:
    return Candidate(lambda _: (words, list(edits)))


def grain(resource: str, amount: int) -> int:
    """The step in which a person would change this amount."""
    steps = (1000, 100) if resource == "cpu" else () if is_accelerator(resource) else (2**30, 2**20)
    return next((step for step in steps if amount > step), 1)


class Case:
    def __init__(self, books: Books, group: Group) -> None:
        self.books, self.cluster, self.group = books, books.cluster, group
        self.namespace, self.queue = group.key.namespace, books.cluster.queues.named(group.queue)
        self.waiting = list(group.pods(*UNPLACED))
        self.pods: list[objects.Pod] = [books.find(kinds.PODS, self.namespace, pod.name) for pod in self.waiting]
        self.own_spec = group.resource is not None and not group.is_derived
        self._plan = Plan(books.cluster, books.now)

    def edit(self, kind: Kind[objects.Object], name: str, patch: Patch, namespace: str = "") -> Edit:
        missing = self.books.find(kind, namespace, name) is None
        return Edit(kind.api_version, kind.name, [name], patch, namespace, create=missing)

    def setting(self, kind: Kind[objects.Object], name: str, *path: str, to: object) -> Edit:
        return self.edit(kind, name, at(("spec", *path), to), self.namespace if kind is kinds.POD_GROUPS else "")

    def on_pods(self, patch_of: Callable[[objects.Pod], Patch | None], *, resubmit: bool = True) -> list[Edit]:
        edits: dict[str, Edit] = {}
        for pod in self.pods:
            if patch := patch_of(pod):
                edit = edits.setdefault(repr(patch), Edit("v1", "Pod", [], patch, self.namespace, resubmit=resubmit))
                edit.names.append(pod.metadata.name)
        return list(edits.values())

    def annotated(self, annotation: str, value: str | None) -> list[Edit]:
        return self.on_pods(lambda _: at(("metadata", "annotations", annotation), value), resubmit=False)

    def term(self, field: str, value: object, annotation: str) -> list[Edit]:
        """On the PodGroup if the user wrote one, and else on the pods."""
        if self.own_spec:
            return [self.setting(kinds.POD_GROUPS, self.group.key.name, field, to=value)]
        return self.annotated(annotation, str(value).lower())

    def along_routes(self) -> Iterator[Plan]:
        return (self._plan.along(self.group, route) for route in self.group.routes)

    def asked(self) -> dict[str, int]:
        step = self.group.step
        return quota.least_request(step) if step else {}
