"""Which nodes keep a gang closest together. It works on the number of pods that each node takes, and places nothing."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from muster.cluster.groups import Layout
from muster.cluster.nodes import Counts, Mask, Nodes
from muster.cluster.pods import Pod

OPTIONS = 64
"""Sets of domains that are compared at one level."""
_JOB_LABEL = "batch.kubernetes.io/job-name"
_RANK_LABELS = (
    "batch.kubernetes.io/job-completion-index",
    "apps.kubernetes.io/pod-index",
    "training.kubeflow.org/replica-index",
)


def _levels(nodes: Nodes, keys: tuple[str, ...]) -> list[Counts]:
    """Each node's domain at each level. Rack 1 of two blocks is two racks, and a node without the label is on
    its own."""

    def compute() -> list[Counts]:
        levels, above = [], np.zeros(nodes.size, np.int64)
        for key in keys:
            codes = nodes.column(key).codes
            own = np.where(codes > 0, codes, nodes.size + 1 + np.arange(nodes.size))
            above = np.unique(above * (2 * nodes.size + 2) + own, return_inverse=True)[1]
            levels.append(above)
        return levels

    return nodes.memo(("levels", keys), compute)


def _fewest(room: Counts, codes: Counts, pods: int) -> int:
    return int(np.searchsorted(np.sort(np.bincount(codes, room))[::-1].cumsum(), pods)) + 1


def _spans(room: Counts, finer: Sequence[Counts], inside: Mask, pods: int) -> tuple[int, ...]:
    """Lowest is best: the domains needed at each finer level, then the room there is, so that large domains
    stay free."""
    room = room[inside]
    return *(_fewest(room, codes[inside], pods) for codes in finer), int(room.sum())


def _narrowest(room: Counts, levels: Sequence[Counts], pods: int) -> Iterator[Mask]:
    """For each level, the nodes of the fewest domains that hold the pods, within those chosen above."""
    for depth, codes in enumerate(levels):
        sums, finer = np.bincount(codes, room), levels[depth + 1 :]
        order = np.argsort(-sums, kind="stable")[: np.count_nonzero(sums)]
        count = _fewest(room, codes, pods)
        if count > len(order):
            return
        if finer and math.comb(len(order), count) <= OPTIONS:
            options = [list(each) for each in combinations(order, count) if sums[list(each)].sum() >= pods]
        else:
            largest, rest = order[: count - 1], order[count - 1 :]
            enough = rest[sums[rest] >= pods - sums[largest].sum()]
            lasts = (
                _extremes(enough[np.argsort(sums[enough], kind="stable")]) if finer else [enough[sums[enough].argmin()]]
            )
            options = [[*largest, last] for last in lasts]
        masks = (np.isin(codes, option, kind="table") & (room > 0) for option in options)
        inside = min(masks, key=lambda mask: _spans(room, finer, mask, pods))
        room = room * inside
        yield inside


def _extremes(tightest_first: Counts) -> list[int]:
    """The tightest waste least, and the roomiest are likeliest to need few domains below."""
    domains: list[int] = tightest_first.tolist()
    return list(dict.fromkeys(domains[: OPTIONS // 2] + domains[-OPTIONS // 4 :]))


def _homes(nodes: Nodes, layout: Layout) -> list[int]:
    return [nodes.by_name[name].index for name in layout.homes if name in nodes.by_name and nodes.by_name[name].present]


def allowed(nodes: Nodes, layout: Layout, candidates: Mask) -> Mask:
    """The nodes with the required label; once members run, with their value of it."""
    if not layout.required:
        return candidates
    codes = nodes.column(layout.required).codes
    taken = codes[_homes(nodes, layout)]
    return candidates & (codes == np.bincount(taken[taken > 0]).argmax() if taken.any() else codes > 0)


def domains(nodes: Nodes, layout: Layout, room: Counts, pods: int, hoped: int) -> Iterator[Mask]:
    """The required domains that may hold the pods, best first. One that holds the elastic pods too is better."""
    if not layout.required:
        yield nodes.present
        return
    codes, finer = nodes.column(layout.required).codes, _levels(nodes, (layout.required, *layout.preferred))[1:]
    sums = np.bincount(codes, room)
    enough = np.flatnonzero(sums >= max(1, pods))
    enough = enough[np.lexsort((sums[enough], -sums[enough].clip(max=hoped)))]
    compared = _extremes(enough)
    if finer:
        compared.sort(key=lambda each: (-min(int(sums[each]), hoped), _spans(room, finer, codes == each, pods)))
    for domain in dict.fromkeys([*compared, *enough.tolist()]):
        yield codes == domain


def closest(nodes: Nodes, layout: Layout, room: Counts, pods: int) -> list[Mask]:
    """Sets of nodes to try, the closest together first."""
    levels = _levels(nodes, layout.preferred)
    found = list(_narrowest(room, levels, pods))[::-1]
    if homes := _homes(nodes, layout):  # Beside the members that run, in as few new domains as it can.
        for depth, codes in enumerate(levels):
            beside = np.isin(codes, codes[homes])
            found = [*list(_narrowest(room * beside, levels[depth + 1 :], pods))[::-1], beside, *found]
    return found


def in_rank_order(nodes: Nodes, layout: Layout, pods: list[Pod]) -> dict[Pod, int]:
    """The same places, dealt out so that neighbouring ranks are on neighbouring nodes."""
    keys = (layout.required, *layout.preferred)

    def position(index: int) -> tuple[object, ...]:
        node = nodes.at(index)
        return (*((len(text), text) for text in (*(node.facts.labels.get(key, "") for key in keys), node.name)),)

    def rank(pod: Pod) -> tuple[int, str, int, str, int, str]:
        job = pod.labels.get(_JOB_LABEL, "")  # Each Job of a JobSet counts from 0.
        index = next((pod.labels[key] for key in _RANK_LABELS if key in pod.labels), "")
        return len(job), job, len(index), index, len(pod.name), pod.name

    alike: dict[object, list[Pod]] = {}
    for pod in pods:
        alike.setdefault(pod.uid if pod.claims else (pod.shape, pod.matches, pod.role), []).append(pod)
    dealt: dict[Pod, int] = {}
    for like in alike.values():
        indexes = [pod.node.index for pod in like if pod.node]
        positions = {index: position(index) for index in set(indexes)}
        dealt |= dict(zip(sorted(like, key=rank), sorted(indexes, key=positions.__getitem__), strict=True))
    return dealt
