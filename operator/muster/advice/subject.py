"""From the name that a user typed to the pods that it means."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from muster.advice.books import Books
from muster.api import kinds, objects
from muster.cluster.pods import GroupKey, seniority

SHORT_NAMES = {
    "po": "pod",
    "mpg": "podgroup",
    "pg": "podgroup",
    "group": "podgroup",
    "cj": "cronjob",
    "deploy": "deployment",
    "ds": "daemonset",
    "lws": "leaderworkerset",
    "rs": "replicaset",
    "sts": "statefulset",
}


class NoSubject(Exception):
    pass


class Subject(NamedTuple):
    kind: str
    name: str
    namespace: str
    pods: list[objects.Pod]

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


def _owners(meta: objects.Meta, by_uid: dict[str, objects.Meta]) -> Iterator[tuple[str, str]]:
    seen, references = set(), list(meta.owner_references)
    while references:
        if (reference := references.pop()).uid not in seen:
            seen.add(reference.uid)
            yield reference.kind.lower(), reference.name
            references += by_uid[reference.uid].owner_references if reference.uid in by_uid else ()


def subjects(books: Books, namespace: str) -> list[Subject]:
    """All that can be asked about: workloads, then groups, then pods."""
    found: defaultdict[tuple[str, str], dict[str, objects.Pod]] = defaultdict(dict)
    by_uid = {}
    for kind in (*kinds.OWNERS, kinds.POD_GROUPS):
        for each in books.listing.get(kind, ()):
            if each.metadata.namespace == namespace:
                by_uid[each.metadata.uid] = each.metadata
                found[kind.name.lower(), each.metadata.name] = {}
    for pod in books.listing.get(kinds.PODS, ()):
        if (meta := pod.metadata).namespace == namespace:
            booked = books.cluster.pods.get(meta.uid)
            group = [("podgroup", booked.group.name)] if booked and booked.group and not booked.group.lone_uid else []
            for key in (*_owners(meta, by_uid), *group, ("pod", meta.name)):
                found[key][meta.uid] = pod
    every = (Subject(kind, name, namespace, list(pods.values())) for (kind, name), pods in found.items())
    return sorted(every, key=lambda each: (each.kind == "pod", each.kind == "podgroup"))


def resolve(books: Books, namespace: str, text: str, gone: set[str]) -> Subject:
    """`gone`: the names of pods that only events remember."""
    typed, _, name = text.rpartition("/")
    kind = typed.lower().partition(".")[0]
    kind = SHORT_NAMES.get(kind) or kind.removesuffix("s")
    matches = [each for each in subjects(books, namespace) if each.name == name and kind in ("", each.kind)]
    if not matches and name in gone and kind in ("", "pod"):
        return Subject("pod", name, namespace, [])
    if not matches:
        raise NoSubject(f"no {kind or 'pod, group or workload'} named {name} was found in namespace {namespace}")
    # A Job and the PodGroup that is named after it are one thing.
    if len({frozenset(pod.metadata.uid for pod in each.pods) for each in matches}) > 1:
        raise NoSubject(f"{name} is ambiguous: ask for {' or '.join(map(str, matches))}")
    return matches[0]


def group_keys(books: Books, subject: Subject) -> list[GroupKey]:
    """Of its oldest pods first."""
    booked = filter(None, (books.cluster.pods.get(pod.metadata.uid) for pod in subject.pods))
    keys = [pod.group for pod in sorted(booked, key=seniority) if pod.group]
    own = GroupKey(subject.namespace, subject.name)
    if not keys and subject.kind != "pod" and own in books.cluster.groups:
        return [own]
    return list(dict.fromkeys(keys))
