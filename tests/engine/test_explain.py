"""`muster explain` and `muster status`, on the objects of a world."""

import copy
import re
from datetime import UTC, datetime

import msgspec
import pytest

from muster.advice.answer import explain
from muster.advice.books import Books
from muster.advice.edits import merged
from muster.advice.leaders import not_running
from muster.advice.overview import overview, status_of_default
from muster.advice.subject import NoSubject
from muster.api import kinds
from muster.api.duration import format_instant
from muster.api.events import Event, Lease, LeaseSpec
from muster.api.objects import Meta, OwnerReference
from muster.api.reasons import HOLDING, Reason
from muster.cli.answer_text import print_answer
from muster.cli.output import print_json
from muster.cli.status import draw
from muster.cluster.cluster import Cluster
from muster.sandbox.control_plane import deploy_root
from tests.support import claims as c
from tests.support import manifests as m
from tests.support.world import World, feeds_of

GPU = m.GPU


def books_of(world, only=None):
    """What the API server would list, with the conditions that Muster writes on pods."""
    feeds, listing = feeds_of(Cluster()), {}
    for manifest in copy.deepcopy(list(world.objects.values())):
        kind = feeds[manifest.get("apiVersion"), manifest["kind"]][0]
        if kind is kinds.PODS and (wait := world.waits.get(manifest["metadata"]["name"])):
            told = {"type": "PodScheduled", "status": "False", "reason": wait.reason, "message": wait.for_pods[0]}
            manifest.setdefault("status", {})["conditions"] = [told]
        if only is None or kind in only:
            listing.setdefault(kind, []).append(msgspec.json.decode(msgspec.json.encode(manifest), type=kind.type))
    return Books(listing, world.now)


def ask(world, name="job"):
    return explain(books_of(world), "default", name)


def carry_out(world, change):
    for edit in change.edits:
        for name in edit.names:
            assert edit.create == ((edit.kind, name) not in world.objects)
            metadata = {"name": name} | ({"namespace": edit.namespace} if edit.namespace else {})
            new = {"apiVersion": edit.api_version, "kind": edit.kind, "metadata": metadata}
            manifest = merged(world.objects.get((edit.kind, name), new), edit.patch)
            if edit.resubmit:
                world.delete(edit.kind, name)
                manifest.pop("status", None)
            world.apply(manifest)


def job(*others, pods=2, minimum=None, **fields):
    """On two nodes of 8 GPUs, after the other objects have had their turn."""

    def build(world):
        world.nodes(2)
        world.apply(m.priority_class("high", 100), *others)
        world.settle()
        world.submit("job", pods, minimum, **{"gpus": 4} | fields)

    return build


def then(build, step):
    return lambda world: (build(world), step(world))


def held(world):
    world.nodes(2)
    world.submit("running", 3, gpus=4, spec={"maxRuntime": "2h"})
    world.settle()
    world.submit("large", 2, gpus=8)
    world.settle(600)
    world.submit("job", 1, gpus=4)


def tainted(name):
    return m.node(name, 16) | {"spec": {"taints": [{"key": "spot", "effect": "NoSchedule"}]}}


BUSY = m.pods("busy", 2, gpus=8)
ONE_EACH = m.pods("busy", 2, gpus=1, labels={"a": "b"}, affinity=m.apart_from({"a": "b"}))
LARGE_POOL = m.policy("large", nodeSelector={"matchLabels": {"size": "l"}}), m.node("l1", 32, {"size": "l"})

# The reason, the cluster, and the changes that must be offered.
CASES = {
    "one GPU short": ("Unschedulable", job(*ONE_EACH, gpus=8), [f"7 {GPU} per pod"]),
    "one pod too many": ("Unschedulable", job(pods=5), [f"2 {GPU} per pod", "a minimum of 4 pods"]),
    "memory": ("Unschedulable", job(requests={"memory": "1Ti"}), ["768Gi memory per pod"]),
    "absurd": ("Unschedulable", job(requests={"cpu": "1e40"}), ["96 cpu per pod"]),
    "taint": ("Unschedulable", job(*BUSY, tainted("t1")), ["a toleration of spot"]),
    "selector": ("Unschedulable", job(nodeSelector={"model": "x"}), ["no nodeSelector on model"]),
    "anti-affinity": (
        "Unschedulable",
        job(*ONE_EACH, affinity=m.apart_from({"a": "b"})),
        ["no required podAntiAffinity"],
    ),
    "topology": ("Unschedulable", job(spec={"topology": {"required": "rack"}}), ["no required topology"]),
    "full": ("Unschedulable", job(*BUSY), []),
    "members": ("WaitingForMembers", job(minimum=3), ["a minimum of 2 pods"]),
    "gates": ("WaitingForMembers", job(schedulingGates=[{"name": "g"}]), ["its scheduling gates lifted"]),
    "no group": ("PodGroupNotFound", then(job(), lambda w: w.delete("PodGroup", "job")), ["a PodGroup job of 2 pods"]),
    "no queue": ("QueueNotFound", job(queue="q"), ["a queue q"]),
    "not a leaf": ("QueueInvalid", job(m.queue("q"), m.queue("leaf", parent="q"), queue="q"), ["queue leaf"]),
    "no parent": ("QueueInvalid", job(m.queue("q", parent="p"), queue="q"), ["a queue p"]),
    "paused": ("QueueClosed", job(m.queue("p", state="Paused"), m.queue("q", parent="p"), queue="q"), ["queue p open"]),
    "draining": ("QueueClosed", job(m.queue("q", state="Draining"), queue="q"), ["queue q open"]),
    "namespace": (
        "NamespaceNotAllowed",
        job(m.queue("q", namespaces=["other"]), queue="q"),
        ["namespace default admitted to queue q"],
    ),
    "limit": (
        "QueueLimit",
        job(m.queue("q", limit={GPU: 6}), queue="q"),
        [f"3 {GPU} per pod", "a minimum of 1 pod", f"a limit of 8 {GPU} on queue q"],
    ),
    "limit, behind another": (
        "QueueLimit",
        job(m.queue("q", limit={GPU: 0}), m.pod("ahead", gpus=3, queue="q"), queue="q"),
        [f"a limit of 11 {GPU} on queue q"],
    ),
    "running groups": (
        "QueueLimit",
        job(m.queue("q", maxRunningGroups=1), m.pod("ahead", queue="q"), queue="q"),
        ["a maxRunningGroups of 2 on queue q"],
    ),
    "class": (
        "PriorityClassLimit",
        job(m.policy(limits={"priorityClassLimits": {"high": {GPU: "0%"}}}), spec={"priorityClassName": "high"}),
        [f"a limit at priority class high of 8 {GPU} on queue default"],
    ),
    "no guarantee": ("NotWithinGuarantee", job(spec={"preemptible": False}), ["preemptible set to true"]),
    "small guarantee": (
        "NotWithinGuarantee",
        job(m.queue("q", guaranteed={GPU: 1}), queue="q", spec={"preemptible": False}),
        ["preemptible set to true", f"a guarantee of 8 {GPU} on queue q"],
    ),
    "pool": ("PoolNotAllowed", job(*LARGE_POOL, gpus=16), [f"8 {GPU} per pod", "pool large granted to queue default"]),
    "policy": ("PolicyInvalid", job(m.policy(cyclePeriod="0s")), ["the default cyclePeriod in policy default"]),
    "rate": ("RateLimited", job(m.policy(limits={"rateLimit": {"podsPerSecond": 0.01, "burst": 2}}), m.pod("p")), []),
    "burst": (
        "GangExceedsBurst",
        job(m.policy(limits={"rateLimit": {"burst": 1}, "queueRateLimit": {"burst": 1}})),
        ["a minimum of 1 pod", "a burst of 2"],
    ),
    "cycle": ("CycleLimit", job(m.policy(cyclePeriod="1h", limits={"maxPerCycle": {GPU: 1}}), m.pod("p", gpus=2)), []),
    "lookback": (
        "BeyondLookback",
        job(m.policy(limits={"maxQueueLookback": 1}), m.pod("ahead", gpus=9)),
        ["a maxQueueLookback of 2 in pool default"],
    ),
    "size": (
        "BelowMinimumSize",
        job(m.policy(limits={"minimumJobSize": {GPU: 12}})),
        [f"a minimumJobSize of 8 {GPU} in pool default"],
    ),
    "victims": ("WaitingForPreemption", job(*BUSY, spec={"priorityClassName": "high"}), []),
    "volume": ("WaitingForVolumes", job(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "x"}}]), []),
    "provisioning": (
        "WaitingForVolumes",
        job(
            c.storage_class("standard"),
            c.volume_claim("x"),
            pods=1,
            volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "x"}}],
        ),
        [],
    ),
    "device": ("WaitingForDevices", job(resourceClaims=[{"name": "d", "resourceClaimName": "x"}]), []),
    "held": ("HeldForOthers", held, ["a maxRuntime of 1h47m"]),
    "scavenger": (
        "WaitingForIdleRoom",
        job(m.queue("q", weight=0), *ONE_EACH, queue="q", gpus=8),
        [f"7 {GPU} per pod"],
    ),
    "refused": ("BindFailed", then(job(pods=1), lambda world: world.refused.add("job-0")), []),
    "annotation": (
        "InvalidSpec",
        job(annotations={"muster.dev/max-runtime": "soon"}),
        ["no annotation muster.dev/max-runtime"],
    ),
    "no class": ("InvalidSpec", job(spec={"priorityClassName": "none"}), ["no priorityClassName"]),
    "fraction": ("Unsupported", job(annotations={"gpu-fraction": "0.5"}), ["no annotation gpu-fraction"]),
}


def built(build):
    world = World()
    build(world)
    world.settle()
    return world


def test_there_is_a_case_for_every_reason():
    assert {reason for reason, _, _ in CASES.values()} == set(Reason)


@pytest.mark.parametrize(("reason", "build", "offered"), CASES.values(), ids=CASES)
def test_the_answer_has_the_reason_and_each_change_that_it_offers_starts_the_job(reason, build, offered):
    world = built(build)
    told = world.message("job" if ("PodGroup", "job") in world.objects else "job-0")
    answer = ask(world)
    assert (answer.state, answer.reason, answer.message, answer.recomputed) == ("Waiting", reason, told, "")
    assert sum(like.count for like in answer.asked) == len(world.pods("job"))
    assert [change.message for change in answer.changes] == [f"With {words}, it would start now." for words in offered]
    for change in answer.changes:
        world = built(build)
        carry_out(world, change)
        world.settle()
        assert world.bound("job") >= world.spec("job")["minMember"], change.message


@pytest.mark.parametrize(("reason", "build", "offered"), CASES.values(), ids=CASES)
def test_with_only_its_own_pods_and_groups_a_user_still_gets_the_reason(reason, build, offered):
    answer = explain(books_of(built(build), (kinds.PODS, kinds.POD_GROUPS)), "default", "job", whole=False)
    assert (answer.reason, answer.changes, answer.nodes) == (reason, [], {})
    assert answer.message and answer.asked


def test_the_text_goes_from_the_message_to_the_change(world, capsys):
    job(m.pod("a", gpus=1, nodeName="n1"), m.pod("b", gpus=3, nodeName="n2"), tainted("t1"), gpus=8, pods=3)(world)
    world.settle()
    print_answer(ask(world), world.now + 5)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["podgroup/job is waiting: Unschedulable", world.message("job")]
    assert lines[3:8] == [
        f"Asked for    3 pods with 8 {GPU}",
        "             a minimum of 3 pods, submitted 0s ago",
        "Queue        default, number 1 of 1 waiting",
        f"Nodes        2 lack {GPU}. Nearest: n1 (1 {GPU} short), n2 (3 {GPU} short)",
        "             1 has the taint spot. Nearest: t1 (has the room)",
    ]
    assert lines[8] == "Preemption   It would not fit even if every node that it may use were empty."
    assert lines[10] == f"To start it  With 3 {GPU} per pod, it would start now."


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (job(*BUSY), "Nothing preemptible of lower priority runs in queue default, and no other queue"),
        (job(*BUSY, preemptionPolicy="Never"), "Its preemptionPolicy is Never."),
        (job(m.policy(preemption={"priority": False, "reclaim": "Never"}), *BUSY), "does not preempt by priority"),
        (job(m.queue("default", minRuntime="1h"), *BUSY, priority=5), "protected by minRuntime"),
        (job(m.budget("keep", {}), *BUSY, priority=5), "keep forbids them"),
        (job(m.queue("default", limit={GPU: 2})), "even if nothing else ran"),
    ],
)
def test_it_says_why_preemption_would_not_help(build, words):
    assert words in ask(built(build)).preemption


def test_a_holder_has_an_estimate():
    world = built(held)
    answer = ask(world, "large")
    assert answer.estimated_start == world.status("large")["estimatedStart"]


def test_a_change_that_needs_evictions_says_so(world):
    job(*BUSY, gpus=9, priority=5)(world)
    world.settle()
    (change,) = ask(world).changes
    assert change.message == f"With 8 {GPU} per pod, it would start once others are evicted."
    carry_out(world, change)
    world.settle()
    world.reap()
    assert world.bound("job") == 2


def test_a_job_that_was_preempted_learns_when_and_for_whom(world):
    job(gpus=8)(world)
    world.settle()
    world.submit("urgent", 2, gpus=8, priority=5)
    world.settle()
    at = format_instant(world.now)
    world.reap(recreate=True)
    evicted = ask(world).evicted
    assert (evicted.at, evicted.reason) == (at, "Preempted") and "PodGroup urgent" in evicted.message

    event = Event(Meta(), OwnerReference(name="lone"), "Reclaimed", "Evicted for a job in queue q.", at)
    gone = explain(books_of(world), "default", "lone", [event])
    assert (gone.state, gone.evicted.message) == ("Absent", event.message)


def test_names_lead_to_workloads_groups_and_pods(world):
    world.nodes(1)
    train, sweep = m.job("train", 3), m.job("sweep", 2)
    world.apply(train, sweep, m.job("empty", 1), m.pod("sweep"), m.pod("other", schedulerName="default-scheduler"))
    world.spawn(train, *m.pods("train", 3, gpus=4, annotations={"muster.dev/min-member": "all"}))
    world.spawn(sweep, *m.pods("sweep", 2, gpus=8))
    world.settle()
    for name in ("train", "job/train", "jobs.batch/train", "mpg/train", "po/train-1"):
        assert ask(world, name).reason == "Unschedulable"
    assert ask(world, "job/sweep").about == "pod/sweep-1, the oldest that waits (1 of 2 pods wait)"
    assert [ask(world, name).state for name in ("sweep-0", "empty", "other")] == ["Running", "Absent", "NotMuster"]
    with pytest.raises(NoSubject, match="ask for job/sweep or pod/sweep"):
        ask(world, "sweep")
    with pytest.raises(NoSubject, match="no deployment named train"):
        ask(world, "deploy/train")

    world.delete("Pod", "sweep-0", "sweep-1")
    world.settle()
    carry_out(world, next(each for each in ask(world, "train").changes if "minimum of 2" in each.message))
    world.settle()
    assert world.bound("train") == 2


def test_a_group_whose_minimum_runs_is_told_about_the_rest(world):
    job(pods=3, minimum=1, gpus=6)(world)
    world.settle()
    answer = ask(world)
    assert (answer.state, answer.reason, answer.asked[0].count) == ("Growing", "Unschedulable", 1)
    assert [change.message for change in answer.changes] == [f"With 2 {GPU} per pod, it would start now."]


def test_a_job_that_is_submitted_again_does_not_keep_its_hold(world):
    world.nodes(1)
    world.lone("running", gpus=4)
    world.settle()
    world.lone("job", gpus=8)
    world.lone("next", gpus=7)
    world.settle(600)
    assert world.message("job-0").endswith(HOLDING)
    assert ask(world, "job-0").changes == []


def test_the_troubleshooting_page_has_every_reason_in_order():
    page = (deploy_root() / "docs" / "troubleshooting.md").read_text()
    assert re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE) == sorted(Reason)


def test_a_condition_that_is_out_of_date_is_said_to_be(world):
    job(*BUSY)(world)
    world.settle()
    world.delete("Pod", "busy-0")
    assert (ask(world).reason, ask(world).recomputed) == ("Unschedulable", "Nothing is in its way.")


def test_control_characters_do_not_reach_the_terminal(world, capsys):
    job(role="\x1b[2J\x9b\x07", gpus=9)(world)
    world.settle()
    print_answer(ask(world), world.now)
    print_json(ask(world))
    text = capsys.readouterr().out
    assert text.count("[2J") == 2 and text.replace("\n", "").isprintable()


def test_leases_tell_whether_muster_runs():
    def lease(shard, holder, at):
        return Lease(Meta(f"muster-{shard}"), LeaseSpec(holder, 15, datetime.fromtimestamp(at, UTC)))

    assert not_running(None, ["main"], 1000) == not_running([lease("main", "a", 990)], ["main"], 1000) == ""
    assert not_running([], ["main"], 1000).startswith("Muster is not running: it has no Lease.")
    assert "not running: its Lease was last renewed 1s ago" in not_running([lease("main", "", 999)], ["main"], 1000)
    both = [lease("main", "a", 999), lease("x", "b", 700)]
    assert "not running for shard x: its Lease was last renewed 5m ago" in not_running(both, ["main", "x"], 1000)


def test_status_draws_the_tree_of_each_pool(world, capsys):
    world.nodes(2)
    world.apply(*LARGE_POOL, m.queue("org", limit={GPU: 16}), m.queue("lost", parent="none"))
    world.apply(m.queue("a", parent="org", guaranteed={GPU: 4}), m.queue("b", parent="org", pools={"large": {}}))
    world.lone("p", 3, gpus=8, queue="a")
    world.settle()
    draw(overview(books_of(world, (kinds.QUEUES, kinds.POLICIES)).cluster, ""), None)
    out, err = capsys.readouterr()
    first, second = ([" ".join(line.split()) for line in pool.splitlines()] for pool in out.split("\n\n"))
    assert first[0] == f"Pool default. Figures in {GPU}."
    assert first[2:] == [
        "default ? - ? - ? ? Open (create Queue default to see its use)",
        "org ████████ 16 - ████████ 16 ████████ 16 2 1 Open",
        "├─ a ████████ 16 ██······ 4 ████████ 16 - 2 1 Open",
        "└─ b ········ 0 - - - 0 0 Open",
        "lost ········ 0 - - - 0 0 Invalid",
    ]
    assert [line.partition(" ·")[0] for line in second[2:]] == ["org", "└─ b"]
    assert "the parent none of queue lost does not exist" in err and "no queue has figures" not in err
    draw(overview(books_of(world).cluster, ""), "gpu")
    assert f"no queue has figures for gpu. They have them for: {GPU}" in capsys.readouterr().err


def test_queue_default_has_the_same_figures_with_and_without_an_object(world):
    world.nodes(2)
    world.apply(m.queue("team"))
    world.lone("mine", 3, gpus=8)
    world.lone("theirs", 2, gpus=8, queue="team")
    world.settle()
    books = books_of(world)
    without = overview(books.cluster, "", status_of_default(books.listing, world.now))
    row = without.pools[0].queues[0]
    assert (row.name, row.used[GPU], row.share[GPU], row.running_groups, row.waiting_groups) == (
        "default",
        "8",
        "8",
        1,
        2,
    )
    world.apply(m.queue("default"))
    world.settle()
    assert overview(books_of(world).cluster, "") == without
