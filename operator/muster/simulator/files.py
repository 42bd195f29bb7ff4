"""Reading a file of manifests: YAML or JSON, with lists and snapshots unpacked."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from muster.api.names import SNAPSHOT_FORMAT

MOST_BYTES = 2**30
MOST_DEPTH = 64
MOST_VALUES = 50_000_000
"""In a YAML file, with its aliases written out."""
_UTF_16 = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
"""What `>` writes in Windows PowerShell."""
_VISIBLE = re.compile(r"\S")


class InputError(Exception):
    def __init__(self, place: object, cause: object) -> None:
        super().__init__(f"{place}: {cause}")


@contextmanager
def blamed_on(place: str) -> Iterator[None]:
    """Anything wrong with an object becomes an error that says where it is."""
    try:
        yield
    except KeyError as error:
        raise InputError(place, f"the field {error} is missing") from error
    except (TypeError, AttributeError) as error:
        raise InputError(place, f"a field has the wrong type ({error})") from error
    except (ValueError, OverflowError) as error:
        raise InputError(place, error) from error


class Document(NamedTuple):
    place: str
    body: dict[str, Any]


class _Loader(yaml.CSafeLoader):
    """Keeps `0.5` and dates as they are written: they are quantities and timestamps, which are parsed later."""


for _tag in ("float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)  # type: ignore[type-var]


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = b"" if path.stat().st_size > MOST_BYTES else file.read(MOST_BYTES + 1)
        if max(len(data), path.stat().st_size) > MOST_BYTES:
            raise InputError(path, "it is larger than the limit of 1 GiB")
        text = data.decode("utf-16" if data.startswith(_UTF_16) else "utf-8-sig")
    except OSError as error:
        raise InputError(path, error.strerror) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}", "it is not UTF-8 text. Save it as UTF-8") from error
    if not _VISIBLE.search(text):  # As a `muster snapshot >` that failed leaves it.
        raise InputError(path, "it is empty")
    return text


def _check_size(path: Path, text: str) -> None:
    """Before anything is built: the loader would overflow its stack, and aliases can multiply without bound."""
    count, sizes, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(text, _Loader):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        if len(opened) > MOST_DEPTH or count > MOST_VALUES:
            cause = (
                f"it is nested deeper than {MOST_DEPTH}"
                if count <= MOST_VALUES
                else f"it has over {MOST_VALUES:,} values"
            )
            raise InputError(f"{path}, line {event.start_mark.line + 1}" if event.start_mark else path, cause)


def _without_nulls(value: Any, place: str, depth: int = 0) -> Any:
    if depth > MOST_DEPTH:
        raise InputError(place, f"it is nested deeper than {MOST_DEPTH}")
    if isinstance(value, dict):
        return {str(key): _without_nulls(each, place, depth + 1) for key, each in value.items() if each is not None}
    return [_without_nulls(each, place, depth + 1) for each in value] if isinstance(value, list) else value


def _json(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Values may follow each other, as `>>` and jq leave them."""
    decoder, line, start, end = json.JSONDecoder(parse_float=str, parse_constant=str), 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        value, end = decoder.raw_decode(text, start)
        msgspec.json.encode(value)  # Refuses half a surrogate pair, which could not be printed.
        yield f"{path}, line {line}", {"kind": "List", "items": value} if isinstance(value, list) else value


def _check_keys(path: Path, node: yaml.Node) -> None:
    """Of two files that were joined without a separator, the loader would silently keep the second."""
    kinds = [key for key, _ in node.value if key.value == "kind"] if isinstance(node, yaml.MappingNode) else []
    if kinds[1:]:
        raise InputError(f"{path}, line {kinds[1].start_mark.line + 1}", "a second kind. Put --- between objects")


def _parsed(path: Path) -> Iterator[tuple[str, Any]]:
    text = read_text(path)
    try:
        try:
            yield from list(_json(path, text))
            return
        except json.JSONDecodeError as error:
            if path.suffix.lower() == ".json":
                raise InputError(f"{path}, line {error.lineno}, column {error.colno}", error.msg) from error
        _check_size(path, text)
        loader = _Loader(text)
        while loader.check_node():
            node = loader.get_node()
            assert node is not None
            _check_keys(path, node)
            yield f"{path}, line {node.start_mark.line + 1}", loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        raise InputError(
            f"{path}, line {error.problem_mark.line + 1}" if error.problem_mark else path, error.problem
        ) from error
    except RecursionError as error:
        raise InputError(path, f"it is nested deeper than {MOST_DEPTH}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(path, error) from error


def _unpacked(place: str, body: Any) -> Iterator[Document]:
    if not isinstance(body, dict) or not isinstance(kind := body.get("kind"), str):
        raise InputError(place, "this is not a Kubernetes object: it has no kind")
    if kind == "Snapshot" and body.get("format") != SNAPSHOT_FORMAT:
        raise InputError(
            place, f"this snapshot has format {body.get('format')!r:.20}, and this Muster reads {SNAPSHOT_FORMAT}"
        )
    if kind == "Snapshot" or not kind.endswith("List"):
        yield Document(place, body)
    if kind == "Snapshot" or kind.endswith("List"):
        items = body.get("items", [])
        if not isinstance(items, list):
            raise InputError(place, "its items are not a list")
        # The API server leaves the kind out of the items of a PodList.
        implied = {"kind": kind.removesuffix("List")} if kind not in ("List", "Snapshot") else {}
        for index, item in enumerate(items, start=1):
            yield from _unpacked(f"{place}, item {index}", implied | item if isinstance(item, dict) else item)


def documents(path: Path) -> Iterator[Document]:
    for place, body in _parsed(path):
        if body is not None:
            yield from _unpacked(place, _without_nulls(body, place))
