"""JSON from the API server, which accepts nesting ten times as deep as Python can follow."""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec

T = TypeVar("T")

MOST_DEPTH = 100

_TOKENS = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])', re.DOTALL)


def shallow(body: bytes | msgspec.Raw) -> bytes:
    """With null in place of whatever is nested deeper than MOST_DEPTH."""
    text, kept, start, depth = bytes(body), [], 0, 0
    if text.count(b"{") + text.count(b"[") <= MOST_DEPTH:
        return text
    for token in _TOKENS.finditer(text):
        if token[1] and (depth := depth + 1) == MOST_DEPTH + 1:
            kept.append(text[start : token.start()])
        elif token[2] and (depth := depth - 1) == MOST_DEPTH:
            start = token.end()
    return b"null".join([*kept, text[start:]])


def reader(kind: type[T]) -> Callable[[bytes | msgspec.Raw], T]:
    decode = msgspec.json.Decoder(kind).decode

    def read(body: bytes | msgspec.Raw) -> T:
        try:
            return decode(body)
        except RecursionError:  # Even in a field that is skipped.
            return decode(shallow(body))

    return read
