"""Label selectors."""

from collections.abc import Mapping

from muster.api import fields
from muster.api.objects import LabelSelector, Requirement

Selector = tuple[Requirement, ...]
"""All requirements must hold, so the empty selector matches everything."""


def from_labels(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def from_object(selector: LabelSelector) -> Selector:
    return from_labels(selector.match_labels) + selector.match_expressions


def from_model(selector: fields.LabelSelector) -> Selector:
    expressions = (Requirement(each.key, each.operator, tuple(each.values)) for each in selector.match_expressions)
    return (*from_labels(selector.match_labels), *expressions)


def _integer(text: str) -> int | None:
    digits = text[1:] if text[:1] in "+-" else text
    if digits.isascii() and digits.isdigit() and len(digits) < 64 and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None


def holds(requirement: Requirement, value: str | None) -> bool:
    """Whether a label's value, or None for no such label, meets the requirement."""
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" if value and len(requirement.values) == 1:
            have, bound = _integer(value), _integer(requirement.values[0])
            if have is None or bound is None:
                return False
            return have > bound if requirement.operator == "Gt" else have < bound
    return False


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(holds(requirement, labels.get(requirement.key)) for requirement in selector)
