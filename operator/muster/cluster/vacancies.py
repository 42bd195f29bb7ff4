"""The room of a gang's lost member is kept briefly, because a controller takes a moment to replace a pod."""

import copy

from muster.cluster.groups import Group, Vacancy
from muster.cluster.nodes import Node
from muster.cluster.occupancy import Occupancy
from muster.cluster.pods import Pod

KEPT_FOR = 30.0
"""A Job waits 10 s before it replaces a failed pod, and 20 s the next time."""


def note(group: Group, pod: Pod, node: Node, now: float) -> Vacancy:
    stand_in = copy.copy(pod)
    stand_in.uid, stand_in.node, stand_in.traits = f"vacancy:{pod.uid}", None, None
    stand_in.claims = None
    group.vacancies += (vacancy := Vacancy(stand_in, node, now + KEPT_FOR),)
    return vacancy


def keep(occupancy: Occupancy, group: Group, count: int, now: float) -> list[Node]:
    """Keep up to `count` of the group's vacancies. Returns the nodes where room came free."""
    usable = [
        each for each in group.vacancies if each.expires > now and each.node.present and not each.node.facts.cordoned
    ]
    kept, freed = tuple(usable[:count]), []
    for each in group.vacancies:
        if each not in kept and each.stand_in.node:
            freed.append(each.node)
        occupancy.seat(each.stand_in, each.node if each in kept else None)
    group.vacancies = kept
    return freed
