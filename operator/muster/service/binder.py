"""Sends the binds that the engine decides, and settles what became of each."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable

from muster.api.stamp import write_stamp
from muster.cluster.cluster import Cluster
from muster.cluster.ledger import Promise, Stage
from muster.cluster.pods import ACTIVE, Pod
from muster.engine.decisions import Bind
from muster.kube.client import NO_REPLY, ApiError
from muster.kube.lease import NotLeader
from muster.kube.writes import Writer
from muster.service import metrics

log = logging.getLogger(__name__)

# The API server queues about 300 requests of one ServiceAccount before it answers 429.
MOST_AT_ONCE = 48
# The engine runs at most this many pods ahead of the API server, so that its plans are fresh when they are sent.
BACKLOG = 256
TRIES_AFTER_SERVER_ERROR = 3
# A request that got no answer may still take effect, for as long as the API server lets one run.
LONGEST_REQUEST = 60.0
_BOUND = metrics.BINDS.labels("bound")


class Binder:
    def __init__(self, cluster: Cluster, writer: Writer, changed: Callable[[], None]) -> None:
        self._cluster, self._writer, self._changed = cluster, writer, changed
        self._gangs: deque[Bind] = deque()
        self._begun: deque[str] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._sending = 0
        self._at_once = float(MOST_AT_ONCE)
        self._throttled_at = 0.0
        self._progress = asyncio.Event()
        self.backlog = 0
        """Pods whose first request has not been answered."""
        self.sent = 0

    def submit(self, bind: Bind) -> None:
        self._gangs.append(bind)
        self.backlog += len(bind.uids)
        if (group := self._cluster.groups[bind.group]).count(*ACTIVE) == len(bind.uids):
            metrics.START_SECONDS.observe(max(0.0, self._cluster.now - group.submitted))
        self._pump()

    @property
    def full(self) -> bool:
        return self.backlog >= BACKLOG

    async def catch_up(self) -> None:
        """Wait until half of a full backlog is gone, so that the engine works in batches."""
        while self.backlog > BACKLOG // 2:
            self._progress.clear()
            await self._progress.wait()

    async def finish(self) -> None:
        """Complete the gangs that are begun, and drop the others."""
        while self._gangs:
            self._drop(self._gangs.pop().uids)
        while self._tasks:
            await asyncio.wait(self._tasks)

    def abandon(self) -> None:
        self._gangs.clear()
        self._begun.clear()
        for task in self._tasks:
            task.cancel()

    def _drop(self, uids: tuple[str, ...]) -> None:
        self._cluster.withdraw(uids)
        self.backlog -= len(uids)
        self._progress.set()
        self._changed()

    def _still_good(self, uid: str) -> bool:
        return self._cluster.ledger.stands(uid, Stage.BIND)

    def _pump(self) -> None:
        while self._sending < int(self._at_once) and (self._begun or self._gangs):
            if not self._begun:
                bind, promises = self._gangs.popleft(), self._cluster.ledger.promises
                if all(map(self._still_good, bind.uids)) and self._cluster.terms_stand(promises[bind.uids[0]]):
                    self._begun.extend(bind.uids)
                else:
                    # The group's elastic pods were decided on the strength of this.
                    for later in [each for each in self._gangs if each.group == bind.group]:
                        self._gangs.remove(later)
                        self._drop(later.uids)
                    self._drop(bind.uids)
            elif self._still_good(uid := self._begun.popleft()):
                self._sending += 1
                task = asyncio.create_task(self._bind(self._cluster.pods[uid], self._cluster.ledger.promises[uid]))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
            else:
                self._drop((uid,))

    async def _bind(self, pod: Pod, promise: Promise) -> None:
        try:
            try:
                error = await self._request(pod, promise)
            finally:
                # A pod that needs retries gives up its turn, so that it cannot hold up the others.
                self._sending -= 1
                self.backlog -= 1
                self._progress.set()
                self._pump()
            if error:
                await self._settle(pod, promise, error)
        except NotLeader:
            pass  # The next leader reads what became of it.

    async def _request(self, pod: Pod, promise: Promise, *, first: bool = True) -> ApiError | None:
        """Send the bind until the API server takes it up."""
        while True:
            try:
                sent = time.time()
                await self._writer.bind(pod, promise.node, write_stamp(pod.uid, sent, promise.stamp))
            except ApiError as error:
                metrics.BINDS.labels("throttled" if error.status == 429 else "failed").inc()
                # A 429 without Retry-After is a webhook's answer about this one pod.
                if error.status != 401 and not (error.status == 429 and error.retry_after):
                    return error
                if time.monotonic() - self._throttled_at > 1:
                    self._at_once, self._throttled_at = max(2.0, self._at_once / 2), time.monotonic()
                await asyncio.sleep(error.retry_after or 0.5)
                if first and not self._still_good(pod.uid):
                    self._cluster.withdraw([pod.uid])
                    self._changed()
                    return None
            else:
                self.sent += 1
                self._at_once = min(MOST_AT_ONCE, self._at_once + 1 / self._at_once)
                _BOUND.inc()
                metrics.BIND_SECONDS.observe(time.time() - sent)
                return None

    async def _settle(self, pod: Pod, promise: Promise, error: ApiError | None) -> None:
        """Keep the room until the bind is known to have failed. If it took effect, the watch will say so."""
        tries, may_land_until = 1, 0.0
        while error and pod.uid in self._cluster.ledger.promises:
            if error.status in (NO_REPLY, 502, 504):
                may_land_until = time.monotonic() + LONGEST_REQUEST
            if time.monotonic() >= may_land_until and (error.status < 500 or tries >= TRIES_AFTER_SERVER_ERROR):
                try:
                    if await self._writer.is_unbound(pod):
                        log.warning("The bind of %s/%s was refused: %s", pod.namespace, pod.name, error)
                        self._cluster.refuse(pod.uid, str(error), time.time())
                        self._changed()
                    return
                except ApiError as unread:
                    log.warning("Cannot read %s/%s: %s", pod.namespace, pod.name, unread)
            await asyncio.sleep(max(error.retry_after, min(5.0, 0.1 * 2 ** min(tries, 6))))
            tries += 1
            if pod.uid in self._cluster.ledger.promises:
                error = await self._request(pod, promise, first=False)
