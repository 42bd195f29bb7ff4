"""Which nodes a selector matches, and which have a taint."""

from collections.abc import Iterable

import numpy as np

from muster.api.objects import NodeSelector, NodeSelectorTerm, Requirement, Taint, Toleration
from muster.api.selector import Selector, holds
from muster.cluster.nodes import Mask, Nodes
from muster.cluster.shapes import Slot


def _meeting(nodes: Nodes, requirement: Requirement) -> Mask:
    def compute() -> Mask:
        codes, values = nodes.column(requirement.key)
        return np.array([holds(requirement, value) for value in values], np.bool_)[codes]

    return nodes.memo(requirement, compute)


def _named(nodes: Nodes, requirement: Requirement) -> Mask:
    mask = np.zeros(nodes.size, np.bool_)
    mask[[nodes.by_name[name].index for name in requirement.values if name in nodes.by_name]] = True
    return mask if requirement.operator == "In" else ~mask


def selected(nodes: Nodes, selector: Selector) -> Mask:
    mask = nodes.present
    for requirement in selector:
        mask = mask & _meeting(nodes, requirement)
    return mask


def in_term(nodes: Nodes, term: NodeSelectorTerm) -> Mask:
    if not term.match_expressions and not term.match_fields:
        return np.zeros(nodes.size, np.bool_)
    mask = selected(nodes, term.match_expressions)
    for requirement in term.match_fields:
        mask = mask & _named(nodes, requirement)
    return mask


def in_any_term(nodes: Nodes, selector: NodeSelector) -> Mask:
    mask = np.zeros(nodes.size, np.bool_)
    for term in selector.node_selector_terms:
        mask |= in_term(nodes, term)
    return mask


def in_slot(nodes: Nodes, slot: Slot) -> Mask:
    mask = np.zeros(nodes.size, np.bool_)
    for entry in slot.entries:
        mask |= selected(nodes, entry)
    return mask


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.operator == "Exists" or (each.operator in ("", "Equal") and each.value == taint.value))
        for each in tolerations
    )


def tainted(nodes: Nodes) -> dict[Taint, list[int]]:
    """The nodes that have each taint."""

    def compute() -> dict[Taint, list[int]]:
        found: dict[Taint, list[int]] = {}
        for node in nodes.by_name.values():
            for taint in node.facts.taints:
                found.setdefault(taint, []).append(node.index)
        return found

    return nodes.memo("tainted", compute)
