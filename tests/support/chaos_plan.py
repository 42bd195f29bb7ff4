"""What the chaos runs share: the cluster, the work, and the order of the faults."""

import random
from dataclasses import dataclass, field
from itertools import count

from muster.api.names import RUN_FOR_ANNOTATION
from tests.support import claims
from tests.support import manifests as m

OUTAGES = ("kill", "freeze", "shut_down", "throttle", "fail", "revoke_rights")
UPSETS = (
    *("drop_watch", "hang_watch", "expire_watch", "lose_replies", "lose_requests", "rotate_token"),
    *("remove_node", "shrink_node", "cordon_node", "foreign_pod"),
    *("edit_queue", "delete_queue", "edit_policy", "delete_policy"),
)
RARE = ("restart_api_server", "restart_etcd", "reinstall_crds")

NODES = {f"n{index}": m.node(f"n{index}", 8, {m.ZONE: "ab"[index % 2]}) for index in range(6)}
QUEUES = {
    "team": m.queue("team", guaranteed={m.GPU: 32}, limit={m.GPU: 40}),
    "a": m.queue("a", parent="team", guaranteed={m.GPU: 24}, limit={m.GPU: 24}),
    "b": m.queue("b", parent="team", guaranteed={m.GPU: 8}),
    "c": m.queue("c", limit={m.GPU: 32}),
}
POLICY = m.policy(reservation={"after": "2s"})
PRIORITIES = {"low": 10, "high": 100}
JOBS_AT_ONCE = 8


def faults(seed, number):
    """A run of 20 has one of each common kind. A run of 40 or more has one of each rare kind too."""
    dice, kinds = random.Random(seed), []
    while len(kinds) < number:
        deck = OUTAGES + UPSETS * (2 if kinds else 1)  # With more outages, Muster would hardly ever be at work.
        kinds += dice.sample(deck, len(deck))
    for kind in RARE if number >= 40 else ():
        kinds.insert(dice.randrange(number - len(RARE)), kind)
    return [(kind, random.Random(dice.random())) for kind in kinds[:number]]


def edited_queue(name, dice):
    edits = [{"limit": {m.GPU: 8}}, {"weight": 0}, {"state": "Paused"}, {"state": "Draining"}, {"parent": "nowhere"}]
    return m.queue(name, **QUEUES[name]["spec"] | dice.choice(edits))


def edited_policy(dice):
    edits = [
        {"preemption": {"reclaim": dice.choice(["FairShare", "Never"])}},
        {"reservation": {"after": "0s", "maxGroups": dice.choice([0, 3])}},
        {"placement": {"strategy": "Spread"}},
        {"rules": [{"name": "zone", "require": {"zone": [f"{m.ZONE}=a"]}}]},
    ]
    return m.policy(**POLICY["spec"] | dice.choice(edits))


def phase(pod):
    return pod.get("status", {}).get("phase", "Pending")


def _job(pod):
    return pod["metadata"].get("labels", {}).get("job")


def _names(pods, *phases):
    return {pod["metadata"]["name"] for pod in pods if phase(pod) in phases}


def is_running(pod):
    return phase(pod) == "Running" and "deletionTimestamp" not in pod["metadata"]


@dataclass
class Job:
    size: int
    fields: dict
    needs: list = field(default_factory=list)
    """Its PodGroup or its volume claim."""
    begun: bool = False
    succeeded: set = field(default_factory=set)


class Work:
    """A Job controller that replaces lost pods at once, where Kubernetes' own would back off for minutes.

    Every job ends, and fits the cluster and its queue. So once the faults are over, all of them must run.
    """

    def __init__(self, seed):
        self.jobs, self.finished, self.open = {}, 0, True
        self._dice, self._serial = random.Random(seed), count()

    def _submit(self):
        pick, name = self._dice.choice, f"j{next(self._serial)}"
        kind, priority = pick(["gang", "gang", "gang", "elastic", "lone", "volume", "safe"]), pick(list(PRIORITIES))
        notes = {RUN_FOR_ANNOTATION: pick(["1s", "2s", "4s"])}
        notes |= pick([{}, {"muster.dev/max-runtime": "5m"}])
        fields = {"gpus": pick([2, 4, 8, 8]), "queue": pick("abc"), "annotations": notes, "labels": {"job": name}}
        fields |= {"priorityClassName": priority, "priority": PRIORITIES[priority], "terminationGracePeriodSeconds": 1}
        job = self.jobs[name] = Job(1, fields)
        if kind in ("gang", "elastic"):
            job.size, fields["group"] = pick([2, 3]), name
            job.needs.append(m.pod_group(name, job.size - (kind == "elastic"), gangTimeout="10s"))
        elif kind == "volume":
            fields["volumes"] = claims.mounts(name)
            job.needs.append(claims.volume_claim(name))
        elif kind == "safe":
            fields["queue"], notes["muster.dev/preemptible"] = "a", "false"

    def tend(self, pods, others, owners):
        """What to create, to delete, and to write the status of; given the pods, the names of the PodGroups and claims,
        and the Jobs."""
        while self.open and len(self.jobs) < JOBS_AT_ONCE:
            self._submit()
        create, update, owners = [], [], {each["metadata"]["name"]: each for each in owners}
        delete = [pod for pod in pods if _job(pod) and _job(pod) not in self.jobs]
        for name, job in list(self.jobs.items()):
            own, manifest = self._pods(name, pods), m.job(name, job.size, job_spec={"managedBy": "example.com/chaos"})
            job.succeeded |= _names(own, "Succeeded")
            done, job.begun = len(job.succeeded) >= job.size, job.begun or name in others
            if done or (job.begun and name not in others):  # Its PodGroup went with the CRDs.
                delete += [*own, *job.needs, manifest]
                self.finished += done
                del self.jobs[name]
            elif name not in owners:
                create.append(manifest)
            else:
                if len(job.succeeded) != owners[name].get("status", {}).get("succeeded", 0):
                    update.append(manifest | {"status": {"succeeded": len(job.succeeded)}})
                lost = [pod for pod in own if phase(pod) == "Failed"]
                create += [] if job.begun else job.needs
                delete += lost
                live = sum(phase(pod) != "Succeeded" and pod not in lost for pod in own)
                create += [self._pod(owners[name]["metadata"]) for _ in range(job.size - len(job.succeeded) - live)]
        return create, delete, update

    def _pod(self, owner):
        pod = m.pod(f"{owner['name']}-{next(self._serial)}", owner=owner["name"], **self.jobs[owner["name"]].fields)
        pod["metadata"]["ownerReferences"][0]["uid"] = owner["uid"]
        return pod

    @staticmethod
    def _pods(name, pods):
        own = [pod for pod in pods if _job(pod) == name]
        return [pod for pod in own if "deletionTimestamp" not in pod["metadata"]]

    def waiting(self, pods):
        """The jobs of which some pod neither runs nor has succeeded."""
        return [
            name
            for name, job in self.jobs.items()
            if len(job.succeeded.union(_names(self._pods(name, pods), "Running", "Succeeded"))) < job.size
        ]
