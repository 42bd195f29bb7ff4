"""List and watch one kind, for ever."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any, TypeVar

import msgspec

from muster.api import objects
from muster.api.kinds import Kind
from muster.cluster.feeds import Feed
from muster.kube.client import ApiError, Client, Status
from muster.kube.decoding import reader, shallow

log = logging.getLogger(__name__)

T = TypeVar("T", bound=objects.Object)

PAGE_SIZE = 500
PAGE_TRIES = 5
LONGEST_PAUSE = 5.0
# A watch first replays what was missed, and does not say when that is over. It gets this long after a failure, less
# after a short listing, and more while events come in batches as large as REPLAY.
CATCH_UP = 0.5
REPLAY = 100
LONGEST_GAP = 10.0
"""After a longer outage it lists again."""
CONFIRM_WITHIN = 3
"""Seconds. Without any event, a bookmark comes two seconds before a watch ends, if etcd reports its progress."""
LOOK_AGAIN = 3
"""Seconds, for a kind that is unavailable while a pod waits for it."""


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


_read_page, _read_meta, _read_event = reader(_Page), reader(objects.Object), reader(_Event)


def _reader_of(kind: Kind[T]) -> Callable[[msgspec.Raw], T]:
    read = reader(kind.type)
    return (lambda raw: read(shallow(raw))) if kind.free_form else read


async def _pages(client: Client, path: str, query: dict[str, str], timeout: float) -> AsyncIterator[_Page]:
    """A later page is asked for again, or a long listing would seldom finish on an API server under strain."""
    query, failures = {"limit": str(PAGE_SIZE)} | query, 0
    while True:
        try:
            page = _read_page(await client.send("GET", path, query=query, timeout=timeout))
        except ApiError as error:
            failures += 1
            if "continue" not in query or failures == PAGE_TRIES or not error.may_pass:
                raise
            await asyncio.sleep(error.retry_after or 0.1 * 2**failures)
            continue
        yield page
        if not page.metadata.token:
            return
        query["continue"], failures = page.metadata.token, 0


async def fetch(client: Client, kind: Kind[T], namespace: str = "", **query: str) -> list[T]:
    """One listing, for a command that does not stay to watch."""
    decode, items = _reader_of(kind), []
    try:
        async for page in _pages(client, kind.path(namespace), query, 90):
            for raw in page.items or ():
                try:
                    items.append(decode(raw))
                except msgspec.ValidationError as error:
                    _unreadable(kind, raw, error)
    except ApiError as error:
        if error.status != 404 or not kind.optional:
            raise
    return items


def _unreadable(kind: Kind[objects.Object], raw: msgspec.Raw, error: Exception) -> objects.Meta:
    meta = _read_meta(raw).metadata
    log.error("Cannot read %s %s/%s: %s", kind.name, meta.namespace, meta.name, error)
    return meta


class Watch:
    def __init__(
        self,
        client: Client,
        kind: Kind[objects.Object],
        feed: Feed,
        changed: Callable[[], None] = lambda: None,
        timeout: int = 30,
    ) -> None:
        """The server is asked to end each watch after `timeout` seconds, so a longer silence means that it hangs."""
        self.kind = kind
        self.current = False
        """Whether the feed has all that the API server has, as far as can be known."""
        self.heard_at = time.monotonic()
        self._client, self._feed, self._changed, self._timeout = client, feed, changed, timeout
        self._decode = _reader_of(kind)
        self._version = ""
        self._absent = self.refused = False
        self._sure_of = self._needed = 0.0
        """The moment before which every write is known to have reached the feed, and the one that is asked for."""
        self._listing_took = 0.0
        self._behind = 0.0
        """Seconds that the next watch gets to catch up."""
        self._pause = 0.0
        self._failed_at: float | None = None
        self._catching_up: asyncio.TimerHandle | None = None
        self._interrupt: asyncio.Timeout | None = None

    @property
    def listing(self) -> bool:
        """Whether objects reach the feed in no particular order."""
        return not self._version

    def make_sure(self, before: float) -> None:
        """Of every write before that moment. A watch can lag by any amount, and does not say by how much."""
        if self._sure_of < before and not self._absent:
            self.current, self._needed = False, before
            if self._version and self._interrupt and not self._interrupt.expired():
                self._interrupt.reschedule(0)

    async def run(self) -> None:
        while True:
            try:
                async with asyncio.timeout(None) as self._interrupt:
                    if not self._version:
                        await self._list()
                    elif self._sure_of >= self._needed:
                        await self._follow(self._timeout)
                    elif not await self._confirm():
                        self._version = ""
            except TimeoutError:
                self.current = False
            except (ApiError, msgspec.DecodeError) as error:
                self._interrupt = None
                await self._recover(error if isinstance(error, ApiError) else ApiError(502, str(error)))

    async def _confirm(self) -> bool:
        """Follow up to the server's present version, if that is quicker than listing again."""
        if self._listing_took < CONFIRM_WITHIN:
            return False
        started = time.monotonic()
        page = _read_page(await self._client.send("GET", self.kind.path(), query={"limit": "1"}))
        newest = page.metadata.resource_version
        # It is lower than ours after a restore from backup.
        if not (newest + self._version).isdecimal() or int(newest) < int(self._version):
            return False
        if newest != self._version:
            await self._follow(CONFIRM_WITHIN, until=lambda: int(self._version) >= int(newest))
        if int(self._version) >= int(newest):
            self._sure_of, self._behind = started, 0.0
        return self._sure_of == started

    async def _recover(self, error: ApiError) -> None:
        # A dead conversion webhook of somebody else's CRD must not stop all scheduling.
        broken = error.status == 500 and (
            self._absent or time.monotonic() - (self._failed_at or math.inf) > LONGEST_GAP
        )
        if (error.status == 404 and self.kind.optional) or (self.kind.owner and (broken or error.status == 403)):
            await self._do_without(error.status)
            return
        self.current, self._absent, self.refused = False, False, error.status in (401, 403, 404)
        self._failed_at, self._behind = self._failed_at or time.monotonic(), CATCH_UP
        self._stop_catching_up()
        # The server no longer has our version, or after a restore from backup, never had it.
        expired = error.status == 410 or "Too large resource version" in error.message
        if expired or time.monotonic() - self._failed_at > LONGEST_GAP:
            self._version = ""
        hint = " Apply the CRDs." if error.status == 404 else ""
        log.warning("Cannot watch %s: %s.%s", self.kind.plural, error, hint)
        await asyncio.sleep(max(self._pause, error.retry_after))
        self._pause = min(LONGEST_PAUSE, 2 * self._pause + 0.1)

    async def _do_without(self, status: int) -> None:
        # What may no longer be read is still the best that is known.
        for key in list(self._feed.known()) if status == 404 else ():
            self._feed.put(key, None)
        if status != 404 and not self._absent:
            log.warning("Cannot watch %s (%d). Pods whose gang depends on one will wait.", self.kind.resource, status)
        self._feed.trouble(status)
        self.current, self._absent, self._version, self.heard_at = True, True, "", time.monotonic()
        self._changed()
        for _ in range(max(1, self._timeout // LOOK_AGAIN)):
            await asyncio.sleep(min(LOOK_AGAIN, self._timeout))
            if self._feed.awaited():
                break

    async def _list(self) -> None:
        self.current = self._absent
        self._stop_catching_up()
        started, feed = time.monotonic(), self._feed
        seen: set[Any] = set()
        async for page in _pages(self._client, self.kind.path(), {}, 2 * self._timeout + 30):
            self.current = self._absent = False
            for raw in page.items or ():
                seen.add(feed.key(self._put(raw)))
        for key in [key for key in feed.known() if key not in seen]:
            feed.put(key, None)
        feed.trouble(200)
        self._version, self._sure_of, self._failed_at = page.metadata.resource_version, started, None
        self._listing_took = time.monotonic() - started
        self._behind = min(CATCH_UP, self._listing_took / 10)

    def _put(self, raw: msgspec.Raw) -> objects.Meta:
        try:
            item = self._decode(raw)
        except msgspec.ValidationError as error:  # One odd object must not stop the watch for all.
            return _unreadable(self.kind, raw, error)
        if not self._feed.has(item.metadata):
            self._feed.put(self._feed.key(item.metadata), item)
        return item.metadata

    def _opened(self) -> None:
        self.heard_at = time.monotonic()
        if not self.current:
            self._catch_up()

    def _stop_catching_up(self) -> None:
        if self._catching_up:
            self._catching_up.cancel()

    def _catch_up(self) -> None:
        self._stop_catching_up()
        self._catching_up = asyncio.get_running_loop().call_later(self._behind, self._caught_up)

    def _caught_up(self) -> None:
        if self._version and self._sure_of >= self._needed:
            self.current, self._failed_at = True, None
            self._changed()

    async def _follow(self, seconds: int, until: Callable[[], bool] = lambda: False) -> None:
        feed, began = self._feed, time.monotonic()
        query = {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        async with aclosing(self._client.lines(self.kind.path(), query, seconds * 1.2, self._opened)) as batches:
            async for lines in batches:
                for line in lines:
                    event = _read_event(line)
                    if event.type == "ERROR":
                        status = msgspec.json.decode(event.object, type=Status)
                        raise ApiError(status.code, status.message)
                    if event.type in ("ADDED", "MODIFIED"):
                        meta = self._put(event.object)
                    else:
                        meta = _read_meta(event.object).metadata
                        if event.type == "DELETED":
                            feed.put(feed.key(meta), None)
                    self._version = meta.resource_version
                self.heard_at, self._pause = time.monotonic(), 0.0
                if not self.current and len(lines) >= REPLAY and self.heard_at - began < LONGEST_GAP:
                    self._catch_up()
                self._changed()
                if until():
                    return
        if time.monotonic() - began < 0.5:
            raise ApiError(502, "the watch ended at once")
