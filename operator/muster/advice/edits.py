"""A change to named objects, in the form that `kubectl patch` takes."""

from typing import Any

from msgspec import Struct

Patch = dict[str, Any]


class Edit(Struct, rename="camel", omit_defaults=True):
    api_version: str
    kind: str
    names: list[str]
    patch: Patch
    """A merge patch, in which containers merge by name."""
    namespace: str = ""
    create: bool = False
    """The object does not exist, and the patch is its content."""
    resubmit: bool = False
    """Pods must be made anew, from a template with this patch."""


def at(path: tuple[str, ...], value: object) -> Patch:
    """The patch that sets one field. None removes it."""
    return {path[0]: at(path[1:], value) if path[1:] else value}


def merged(base: Patch, patch: Patch) -> Patch:
    result = dict(base)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif key == "containers":
            changes = {each["name"]: each for each in value}
            result[key] = [merged(each, changes.get(each["name"], {})) for each in base[key]]
        else:
            result[key] = merged(base.get(key) or {}, value) if isinstance(value, dict) else value
    return result
