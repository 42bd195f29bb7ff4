"""Equal values as one object. The pods of a workload arrive together, and repeat most of what the first one said."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar, cast

T = TypeVar("T", bound=Hashable)


def sharer(size: int = 1024) -> Callable[[T], T]:
    """Returns a function that swaps a value for an equal one among the last `size` that it was given.

    Each type needs its own, since equal values may differ in type.
    """
    return cast(Callable[[T], T], lru_cache(size)(lambda value: value))


# Not `sys.intern`: Python 3.12 never frees what that has seen.
shared_text: Callable[[str], str] = sharer(8192)
