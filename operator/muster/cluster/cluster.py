"""The cluster's books. Each change takes a pod out of them and puts it back, so event order cannot matter."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from muster.api.duration import Instant
from muster.api.objects import PriorityClass
from muster.api.quantity import Amounts
from muster.api.reasons import Reason, Wait
from muster.cluster import membership, vacancies
from muster.cluster.alarms import Alarms
from muster.cluster.budgets import Budgets
from muster.cluster.census import Census
from muster.cluster.gangs.owners import Owners
from muster.cluster.grants import Grants
from muster.cluster.groups import Group
from muster.cluster.holds import Hold, Holds
from muster.cluster.ledger import Ledger, Promise, Stage
from muster.cluster.lines import CLAIMS, ENDLESS_PODS, NODES, ROOM, Lines
from muster.cluster.nodes import Node, Nodes
from muster.cluster.occupancy import Occupancy
from muster.cluster.pace import Pace
from muster.cluster.pods import GroupKey, Pod, State, Traits
from muster.cluster.pools import Pools
from muster.cluster.queries import MOST_ALIKE, Queries
from muster.cluster.queues import Queues
from muster.cluster.refresh import refresh
from muster.cluster.routes import Routes
from muster.cluster.rules import Rules
from muster.cluster.running import Running
from muster.cluster.shapes import PodQuery, Shape
from muster.cluster.shards import Shards
from muster.cluster.tenancy import Tenancy

STUCK_AFTER = 60.0
"""Seconds past its grace period, or past the decision to evict it, after which a pod is not expected to go."""

EXPECTED_WITHIN = 300.0
"""Seconds after which another scheduler's nomination lapses, unless pods are still leaving the node."""
_TOO_MANY = Wait(
    Reason.UNSUPPORTED,
    f"Over {MOST_ALIKE:,} affinity or spread selectors differ only in what they exclude. Recreate it with a "
    "label to match.",
)


class Cluster:
    def __init__(self) -> None:
        self.nodes = Nodes()
        self.occupancy = Occupancy(self.nodes)
        self.claims = self.occupancy.claims
        self.queries = Queries()
        self.queues = Queues()
        self.lines = Lines()
        self.ledger = Ledger()
        self.holds = Holds(self.lines, self.nodes)
        self.tenancy = Tenancy(self)
        self.job_ends: dict[str, Instant] = {}
        """By UID, for the Jobs that have an activeDeadlineSeconds."""
        self.running = Running()
        self.budgets = Budgets()
        self.census = Census()
        self.alarms = Alarms()
        self.pods: dict[str, Pod] = {}
        self.groups: dict[GroupKey, Group] = {}
        self.pools = Pools()
        self.owners = Owners()
        self.rules = Rules({})
        self.routes = Routes(self)
        self.shards = Shards()
        self.grants = Grants(self.shards)
        self.paces: defaultdict[str, Pace] = defaultdict(Pace)
        self.priorities: dict[str, PriorityClass] = {}
        self.now: Instant = 0.0
        self.waiting: dict[Group, None] = {}
        """The groups that have pods without a node."""
        self.nominated: dict[Group, None] = {}
        """Those of them that wait for victims to go."""
        self.preparing: dict[Group, None] = {}
        """The groups whose claims are being written, and that have changed since a cycle last looked."""
        self.to_release: dict[Group, None] = {}
        """The groups that are past their gangTimeout or maxRuntime, or marked for eviction."""
        self.unreleased: dict[Group, None] = {}
        """Those of them that a disruption budget protects."""
        self.touched: dict[GroupKey, None] = {}
        """The PodGroups whose status may have changed. Whoever reports on them takes them out."""
        self.acting_for: GroupKey | None = None
        """Whose turn or hold is being worked out."""
        self.set_aside: Mapping[GroupKey, Instant] = {}
        """The groups over which the engine has failed, and until when they get no turn."""
        self.version = 0
        """Rises with anything that a status could show."""
        self._dirty: dict[Group, None] = {}
        self.unstamped: dict[Group, None] = {}
        """The groups with pods that somebody else bound, whose queue is therefore not fixed."""
        self._freed: dict[Node, None] = {}
        self._largest: Amounts = {}
        self._stocked = self._measured = -1

    # Pods

    def put_pod(self, pod: Pod) -> None:
        if pod.group:
            self._identify(pod)
            if pod.group.lone_uid and pod.state in (State.SUCCEEDED, State.FAILED) and not pod.membership.patient:
                self.remove_pod(pod.uid)
                return
        elif pod.nominated:
            self.alarms.set(max(self.now, pod.created) + EXPECTED_WITHIN, pod.uid)
        if pod.group and self.rules.by_pool:
            membership.judge(self, pod)
            pod.shape = pod.stated
        old = self.pods.get(pod.uid)
        promise = self.ledger.promises.get(pod.uid)
        if pod.state is not State.WAITING and not (old and old.state is pod.state is State.BOUND):
            self.ledger.forget(pod.uid)
        elif promise and promise.stage is not Stage.BIND and old and (old.stated, old.group) != (pod.stated, pod.group):
            del self.ledger.promises[pod.uid]

        if (queries := pod.shape.queries) and not pod.node_name and any(map(self.queries.is_one_too_many, queries)):
            pod.stated = pod.shape = replace(
                pod.shape, repels=(), attracts=(), spreads=(), likes_pods=(), unruled=None, fault=_TOO_MANY
            )
        for query in pod.shape.queries:
            for other in self.queries.acquire(query):
                self.rematch(other, other.matches | {query})
        same = old and old.labels is pod.labels and (old.ends_at is None) == (pod.ends_at is None)
        matches = old.matches if old and same else self.queries.about(pod)
        before = (old.node, old.stated, old.matches) if old else (None, None, None)
        if old:
            self.tenancy.release(old)
            self.occupancy.hand_over(old, pod)
            self._take_out(old)
        self.pods[pod.uid] = pod
        self.queries.index(pod)
        self.owners.index(pod)
        sharers = self.claims.replace(old, pod)
        self.occupancy.rematch(pod, matches)
        self._book(pod)
        self.rebook(sharers)
        if before != (pod.node, pod.stated, pod.matches):
            self.room_freed(before[0])
            if pod.node:
                self._spoil_plans(pod, pod.node)
            elif old and pod.state is not State.SUCCEEDED:
                self._lost(old, before[0])
        if old:
            self._release_queries(old)
        if pod.group and pod.state is State.SUCCEEDED and not (old and old.state is State.SUCCEEDED):
            self._note_success(pod, self.groups[pod.group])

    def _identify(self, pod: Pod) -> None:
        found = pod.membership = self.owners.identify(pod, self.now)
        pod.group = GroupKey(pod.namespace, found.group) if found.group else GroupKey(pod.namespace, pod.name, pod.uid)
        if found.patient and found.fault and not pod.node_name:
            self.alarms.set(max(self.owners.gives_up(pod), self.now + 1), pod.uid)

    def regroup(self, pods: Iterable[Pod]) -> None:
        """After a change to an object that says what their gang is."""
        for pod in list(pods):
            before = pod.group
            self._leave_group(pod)
            self.owners.unindex(pod)
            self._identify(pod)
            self.owners.index(pod)
            self._book(pod)
            if pod.group and pod.group != before:
                self.spoil([pod.uid])
                if pod.state is State.SUCCEEDED:
                    self._note_success(pod, self.groups[pod.group])

    def _note_success(self, pod: Pod, group: Group) -> None:
        group.successes = group.successes or []
        group.successes.append(pod)

    def remove_pod(self, uid: str, *, lost: bool = True) -> None:
        """`lost`: whether a controller may be about to replace it."""
        if pod := self.pods.pop(uid, None):
            node = pod.node
            self.ledger.forget(uid)
            self.tenancy.release(pod)
            self._take_out(pod)
            self.rebook(self.claims.replace(pod, None))
            self._pass_charges_on(pod)
            self.room_freed(node)
            self._lost(pod, node if lost else None)
            self._release_queries(pod)

    def _spoil_plans(self, intruder: Pod, node: Node) -> None:
        """A pod took room that Muster did not give it."""
        promises, shape, self.holds.stale = self.ledger.promises, intruder.shape, True
        if shape.ports or any(node.used[each] > node.facts.allocatable.get(each, 0) for each in shape.request):
            self.spoil(node.pods)
        if intruder.matches or shape.repels:
            for pod in map(self.pods.__getitem__, promises):
                pairs = (pod, intruder), (intruder, pod)
                if any(term.query in other.matches for one, other in pairs for term in one.shape.repels):
                    self.spoil([pod.uid])

    def spoil(self, uids: Iterable[str]) -> None:
        """Something unplanned has happened to the place that these pods may have been promised."""
        for uid in uids:
            if promise := self.ledger.promises.get(uid):
                self.ledger.spoiled.add(uid)
                if promise.stage is Stage.PREPARE:
                    self.group(promise.owner)

    def _lost(self, pod: Pod, node: Node | None) -> None:
        stuck = pod.ends_at is not None and self.now >= pod.ends_at + STUCK_AFTER
        if stuck or (pod.life.restarts and pod.node_name):
            self.lines.wake(ENDLESS_PODS)
        if node and pod.group and not pod.group.lone_uid and pod.owner and pod.stamp:
            self.alarms.set(vacancies.note(self.group(pod.group), pod, node, self.now).expires, pod.group)

    def rebook(self, pods: Iterable[Pod]) -> None:
        """Book pods again after a change outside them: a promise, a back-off, an affinity query."""
        for pod in pods:
            self._leave_group(pod)
            self._book(pod)

    def _take_out(self, pod: Pod) -> None:
        self._leave_group(pod)
        self.occupancy.seat(pod, None)
        self.queries.unindex(pod)
        self.owners.unindex(pod)
        self.running.releasing.pop(pod.uid, None)

    def _release_queries(self, pod: Pod) -> None:
        for query in pod.shape.queries:
            for other in self.queries.release(query):
                self.rematch(other, other.matches - {query})

    def rematch(self, pod: Pod, matches: frozenset[PodQuery]) -> None:
        self.occupancy.rematch(pod, matches)
        self.rebook([pod])

    def _leave_group(self, pod: Pod) -> None:
        if pod.group:
            group = self.groups[pod.group]
            group.remove(pod)
            self._dirty[group] = None

    def _book(self, pod: Pod) -> None:
        promise = self.ledger.promises.get(pod.uid)
        matches = pod.matches
        about_to_bind = promise is not None and promise.stage in (Stage.PREPARE, Stage.BIND)
        shape = self.claims.shape_of(pod, about_to_bind=about_to_bind) if pod.claims else pod.stated
        if shape is not pod.shape:
            if pod.node and shape.request != pod.shape.request:
                self.room_freed(pod.node, prune=False)
            self.occupancy.seat(pod, None)
            pod.shape = shape
        # Terminating pods still hold their room: the kubelet would refuse.
        name = promise.node if promise else pod.node_name if pod.state in (State.BOUND, State.TERMINATING) else ""
        self.occupancy.seat(pod, self.nodes.named(name) if name else None)
        if pod.claims:
            self._pass_charges_on(pod)
        if pod.node:
            self.tenancy.changed.add(pod.node.index)
            if pod.node_name == name:
                pod.node_name = pod.node.name  # One string for all the pods of a node.
        if name and matches:
            self.lines.wake_any(matches)
        state = self._state(pod, promise)
        if state is State.TERMINATING:
            self.running.releasing[pod.uid], self.holds.stale = pod, True
            self.lines.wake(ENDLESS_PODS if pod.life.restarts else None)
            self.lines.nudge(self.now)
        elif self.running.releasing.pop(pod.uid, None) or state is State.STUCK:
            self.lines.wake(ROOM)  # Somebody may have counted on its room.
        if pod.group is None:
            return
        held = promise is not None and state is not State.BINDING
        _, role, queue, _, _, _, soft, _ = pod.membership
        stamp = promise.stamp if promise else pod.stamp
        self.group(pod.group).add(
            pod,
            Traits(
                state,
                held,
                role,
                pod.shape,
                matches,
                pod.owner,
                queue,
                soft,
                stamp,
                pod.life,
                pod.node.pool if pod.node else "",
            ),
        )

    def _pass_charges_on(self, pod: Pod) -> None:
        for payer in self.claims.devices.payers(pod):
            if payer.group:
                self.group(payer.group)

    def _state(self, pod: Pod, promise: Promise | None) -> State:
        if promise and promise.stage is Stage.BIND:
            return State.BINDING
        if promise and promise.stage is Stage.PREPARE:
            return State.PREPARING
        if pod.state is State.WAITING and (pod.shape.fault or pod.membership.fault):
            return State.FAULTY
        if pod.state is State.WAITING and pod.uid in self.ledger.refusals:
            return State.REFUSED if self.ledger.refusals[pod.uid].until > self.now else State.WAITING
        leaving = pod.ends_at if pod.state is State.TERMINATING else self.ledger.doomed.get(pod.uid)
        if leaving is None:
            return pod.state
        if self.now >= leaving + STUCK_AFTER:
            return State.STUCK
        self.alarms.set(leaving + STUCK_AFTER, pod.uid)
        return State.TERMINATING

    def room_freed(self, node: Node | None, *, prune: bool = True) -> None:
        if node is not None:
            self._freed[node], self.holds.stale = None, True
            self.tenancy.changed.add(node.index)
            if prune:
                self.nodes.prune(node)
            self.lines.wake(ROOM)
            self.lines.nudge(self.now)
        self.version += 1

    def ends_changed(self, pods: Iterable[Pod]) -> None:
        self.tenancy.changed.update(pod.node.index for pod in pods if pod.node)
        self.holds.stale = True
        self.lines.wake(ENDLESS_PODS)

    # Promises

    def promise(self, group: Group, promises: Mapping[Pod, Promise]) -> None:
        """Enter promises for the group's pods, in place of any room that was held for it."""
        stale = [pod.uid for pod in group.held if pod not in promises]
        for pod, promise in promises.items():
            old = self.ledger.promises.get(pod.uid)
            self.ledger.promises[pod.uid] = promise
            self.ledger.spoiled.discard(pod.uid)
            if promise.expires is not None:
                self.alarms.set(promise.expires, group.key)
            if old and old.node != promise.node:
                self.room_freed(self.nodes.by_name.get(old.node))
        self.rebook(promises)
        if stale:
            self.withdraw(stale)

    def terms_stand(self, promise: Promise) -> bool:
        """False once its queue, an ancestor or a policy has changed: a limit may have fallen."""
        return promise.settings == self.queues.version_of(self.groups[promise.owner].queue)

    def withdraw(self, uids: Iterable[str]) -> None:
        """Give up the room promised to these pods."""
        for uid in uids:
            if promise := self.ledger.promises.pop(uid, None):
                self.rebook([self.pods[uid]])
                self.room_freed(self.nodes.by_name.get(promise.node))

    def doom(self, pods: list[Pod]) -> None:
        """From now on these count as terminating."""
        self.ledger.doomed_twice.update(pod.uid for pod in pods if pod.uid in self.ledger.doomed)
        self.ledger.doomed.update((pod.uid, self.now) for pod in pods)
        self.rebook(pods)

    def pardon(self, uids: Iterable[str], refusal: str | None = None) -> None:
        """Their eviction is off. One that the API refused is left alone for a while."""
        for uid in uids:
            if uid in self.ledger.doomed_twice:
                self.ledger.doomed_twice.remove(uid)
            elif self.ledger.doomed.pop(uid, None) is not None:
                if refusal:
                    self.ledger.refuse(uid, refusal, self.now)
                self.rebook([self.pods[uid]])

    def drop_hold(self, hold: Hold) -> None:
        self.holds.drop(hold)
        self.reconsider([hold.group])

    def refuse(self, uid: str, message: str, now: Instant) -> None:
        """The API refused the pod's bind, and it is known to be unbound."""
        if uid in self.ledger.promises:
            self.alarms.set(self.ledger.refuse(uid, message, now).until, uid)
            self.withdraw([uid])

    # Groups

    def group(self, key: GroupKey) -> Group:
        """The group, to be assessed again."""
        group = self.groups.get(key)
        if group is None:
            group = self.groups[key] = Group(key)
        self._dirty[group] = None
        return group

    def reconsider(self, groups: Iterable[Group]) -> None:
        self._dirty.update(dict.fromkeys(groups))
        self.version += 1

    def could_fit(self, shape: Shape) -> bool:
        """False for a request that no node could hold, which must not count as demand."""
        for resource, amount in shape.request.items():  # noqa: SIM110 - all() is three times as slow.
            if amount > self._largest.get(resource, 0):
                return False
        return True

    @property
    def paused(self) -> bool:
        return self.now < self.shards.paused_until

    @property
    def next_alarm(self) -> Instant:
        return min(
            self.lines.due, self.alarms.next, self.holds.due, self.shards.paused_until if self.paused else math.inf
        )

    def settle(self, now: Instant) -> None:
        """Work out what the changes so far mean for groups, queues and lines."""
        self.now = now = max(now, self.now)
        for subject in self.alarms.due(now):
            if subject is None:
                self.lines.nudge(now)
            elif isinstance(subject, GroupKey):
                self.group(subject)
            elif subject in self.pods:
                self._look_again(self.pods[subject])
        if self.pools.stale:
            membership.follow_policies(self)
        if self.queues.stale:
            granted = {name: queue.granted for name, queue in self.queues.by_name.items() if queue.exists}
            changed = set(self.queues.rebuild(now, self.pools))
            if any(granted.get(name, queue.granted) != queue.granted for name, queue in self.queues.by_name.items()):
                self.shards.pause()
            self.routes.forget()
            self.reconsider(
                [
                    group
                    for group in self.waiting | self.unstamped
                    if group.queue in changed
                    or any(traits.soft and traits.queue_label in changed for traits in group.members)
                ]
            )
            self.lines.wake_all()
            self.tenancy.reset()
            self.holds.stale = True
        if self.claims.devices.stale or (self.claims.devices.classes and self._stocked != self.nodes.edition):
            self._take_stock()
        if self.claims.devices.tentative and (helped := self.claims.devices.firm_up()):
            self.rebook(helped)
            self.nodes.version += 1
            self.lines.wake(CLAIMS)
        if self._measured != self.nodes.edition:
            self._measured = self.nodes.edition
            if self._largest != self.nodes.largest:
                self._largest = self.nodes.largest
                self.reconsider(self.waiting)
        if len(self.pools) > 1 and self.routes.have_changed():
            self.shards.pause()
            self.reconsider(self.waiting)
        self.shards.tick(now)
        while self._dirty:
            dirty, self._dirty = self._dirty, {}
            self.version += 1
            for group in dirty:
                refresh(self, group)
        if self._freed and self.lines.awaits_room:
            slots, rows = [node.index for node in self._freed], self.nodes.free.items()
            most = {resource: int(row[slots].max()) for resource, row in rows}
            self.lines.wake_if_fits(None, most, self.nodes.free_in_all())
        self._freed = {}
        self.holds.wake_if_due(now)
        self.lines.wake_if_due(now)

    def _look_again(self, pod: Pod) -> None:
        if pod.group or not pod.nominated:
            (self.regroup if pod.membership.patient else self.rebook)([pod])
        elif pod.node and not self.running.releasing.keys().isdisjoint(pod.node.pods):
            self.alarms.set(self.now + EXPECTED_WITHIN, pod.uid)
        else:
            self.remove_pod(pod.uid)

    def _take_stock(self) -> None:
        devices = self.claims.devices
        published = devices.stale
        for node in self.nodes.stock(devices.take_stock()):
            self.node_changed(node)
        self._stocked = self.nodes.edition
        if published:
            self.rebook(devices.users.waiting())
            self.nodes.version += 1
            self.lines.wake(ROOM)

    def node_changed(self, node: Node | None) -> None:
        if node:
            self.spoil(node.pods)
        self.room_freed(node)
        self.lines.wake(ROOM)
        self.lines.wake(NODES)
        self.queues.usage_version += 1  # Shares move with capacity.
