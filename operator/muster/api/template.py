"""Label selectors as kubectl takes them, with {namespace.KEY} and {pod.KEY} in their keys and values.

A selector is parsed first and filled afterwards, so no label can change its structure.
"""

import re
from collections.abc import Mapping

from muster.api.objects import Requirement
from muster.api.selector import Selector

Labels = Mapping[str, Mapping[str, str]]
"""Those of the `namespace` and of the `pod`."""

_VALUE = r"[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?"
_KEY = rf"(?:[-a-z0-9.]+/)?{_VALUE}"
_PLACEHOLDER = re.compile(rf"\{{(namespace|pod)\.({_KEY})\}}", re.ASCII)
_WORD = r"[^\s=!<>(),]+"
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_WORD})|(?P<key>{_WORD})"
    rf"(?:\s*(?P<sign>==|=|!=|<|>)\s*(?P<value>{_WORD})?|\s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?)\s*(?:,(?=\s*\S)|\Z)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt", None: "Exists"}


def checked(text: str, pattern: str, what: str) -> str:
    if not re.fullmatch(pattern, _PLACEHOLDER.sub("0", text), re.ASCII):
        raise ValueError(f"{text!r:.80} is not {what}")
    return text


def parse_selector(text: str) -> Selector:
    found, at = [], 0
    while text[at:].strip():
        if (match := _REQUIREMENT.match(text, at)) is None:
            raise ValueError(
                f"{text[at:].strip()!r:.80} is not a selector such as key, !key, key=value or key in (a,b)"
            )
        operator = "DoesNotExist" if match["absent"] else _OPERATORS[match["sign"] or match["set"]]
        values = match["values"].split(",") if match["set"] else [match["value"] or ""] if match["sign"] else []
        pattern, what = (
            (r"\d{1,18}", "a whole number") if operator in ("Gt", "Lt") else (f"({_VALUE})?", "a label value")
        )
        key = checked(match["absent"] or match["key"], _KEY, "a label key")
        found.append(Requirement(key, operator, tuple(checked(each.strip(), pattern, what) for each in values)))
        at = match.end()
    return tuple(found)


def placeholders(text: str) -> list[tuple[str, str]]:
    """Whose label, and which."""
    return _PLACEHOLDER.findall(text)


def fill(text: str, labels: Labels) -> str:
    """Raises KeyError if a label is missing."""
    return _PLACEHOLDER.sub(lambda match: labels[match[1]][match[2]], text)


def fill_selector(selector: Selector, labels: Labels) -> Selector:
    return tuple(
        Requirement(fill(each.key, labels), each.operator, tuple(fill(value, labels) for value in each.values))
        for each in selector
    )
