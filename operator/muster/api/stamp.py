"""What Muster records on a pod as it binds it. The Binding carries it, so it costs no write."""

import msgspec


class Stamp(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The terms that a run started on. They outlive a restart, and edits to the PodGroup."""

    run: str
    started: int
    queue: str
    priority: int
    size: int
    roles: tuple[tuple[str, int], ...] = ()
    priority_class: str = ""
    preemptible: bool = True
    max_runtime: float | None = None
    timed_from: int = 0
    """If later than `started`: the run had stopped, and has been taken up again."""
    members: int = 0
    """If more than `size`: the pods that the run had yet to finish, so that a new leader can tell them from a next
    wave."""


class _Written(msgspec.Struct, gc=False):
    # Nobody knows a pod's UID before it exists, so an annotation that came with the manifest cannot pass for ours.
    uid: str
    at: int
    terms: Stamp


_decoder = msgspec.json.Decoder(_Written)


def write_stamp(uid: str, at: float, stamp: Stamp) -> str:
    return msgspec.json.encode(_Written(uid, int(at), stamp)).decode()


def read_stamp(uid: str, text: str | None) -> tuple[Stamp, int] | None:
    """The stamp and the time of the bind, if the annotation is Muster's own for this pod."""
    if text is None:
        return None
    try:
        written = _decoder.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None
    return (written.terms, written.at) if written.uid == uid else None
