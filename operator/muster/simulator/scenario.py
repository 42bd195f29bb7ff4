"""What the files add up to: objects and workloads, each with the time at which it appears."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from muster.api import kinds, objects, workloads
from muster.api.duration import Instant, format_instant, parse_duration
from muster.api.kinds import Kind
from muster.api.names import RUN_FOR_ANNOTATION, SUBMIT_AFTER_ANNOTATION
from muster.simulator import traces
from muster.simulator.admission import admit, admit_pod
from muster.simulator.files import Document, blamed_on, documents
from muster.simulator.merge import WORKLOADS, kind_of, merge

MOST_PODS = 5_000_000


class Arrival(NamedTuple):
    at: Instant
    kind: Kind[objects.Object]
    item: objects.Object


@dataclass(eq=False, slots=True)
class Workload:
    """A pod, or what a controller makes pods from."""

    at: Instant
    template: objects.Pod
    run_for: float
    parallelism: int = 0
    """0 for a pod that is given as it is."""
    completions: float = math.inf
    made: int = 0
    job: workloads.Job | None = None
    """Set if its gang may depend on it."""


@dataclass
class Scenario:
    start: Instant
    arrivals: list[Arrival] = field(default_factory=list)
    workloads: list[Workload] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)


def load(paths: Sequence[Path]) -> Scenario:
    readers = {".swf": traces.swf, ".csv": traces.table}
    return from_documents(each for path in paths for each in readers.get(path.suffix.lower(), documents)(path))


def from_documents(found: Iterable[Document]) -> Scenario:
    standing, start = merge(found)
    return _Builder(Scenario(start), standing).build()


def _is_plain(meta: dict[str, Any], pod: objects.Pod) -> bool:
    """Whether neither a workload nor its pods have an annotation that scheduling reads."""
    own = msgspec.convert(meta.get("annotations", {}), workloads.OwnerAnnotations)
    return (own, pod.metadata.annotations) == (workloads.NO_ANNOTATIONS, objects.NO_ANNOTATIONS)


class _Builder:
    def __init__(self, scenario: Scenario, found: list[Document]) -> None:
        self._scenario, self._documents = scenario, found
        self._classes = {
            each.body["metadata"]["name"]: each.body for each in found if each.body["kind"] == "PriorityClass"
        }
        self._pods = 0

    def build(self) -> Scenario:
        has_pods = any(body["kind"] == "Pod" for _, body in self._documents)
        for serial, (place, body) in enumerate(self._documents):
            meta = body["metadata"]
            with blamed_on(f"{place} ({body['kind']} {meta['name']})"):
                # A snapshot has its workloads without their templates.
                summary = "uid" in meta and "template" not in body.get("spec", {})
                template = body["spec"]["template"] if body["kind"] in WORKLOADS and not summary else {}
                notes = template.get("metadata", {}).get("annotations", {}) | meta.get("annotations", {})
                at = self._scenario.start + parse_duration(notes.get(SUBMIT_AFTER_ANNOTATION, "0s"))
                # One that a cluster already runs has its pods among the input.
                live = summary or ("uid" in meta and bool(body.get("status")))
                meta.setdefault("uid", f"object-{serial:012}")
                meta.setdefault("creationTimestamp", format_instant(at))
                if body["kind"] == "Pod":
                    self._scenario.workloads.append(self._workload(at, body))
                elif body["kind"] in WORKLOADS and not live:
                    self._controller(at, body)
                elif (kind := kind_of(body)) and not (template and not has_pods):
                    self._scenario.arrivals.append(Arrival(at, kind, admit(kind, body)))
                elif not live:
                    self._scenario.ignored[body["kind"]] += 1
                elif template and not has_pods:
                    self._scenario.ignored[f"{body['kind']} from a cluster, without its pods"] += 1
        return self._scenario

    def _workload(self, at: Instant, pod: dict[str, Any]) -> Workload:
        template = admit_pod(pod, self._classes)
        run_for = pod["metadata"].get("annotations", {}).get(RUN_FOR_ANNOTATION)
        return Workload(at, template, math.inf if run_for is None else parse_duration(run_for))

    def _add_owner(self, at: Instant, body: dict[str, Any], workload: Workload) -> None:
        if body["kind"] == "Job":
            job = admit(kinds.JOBS, body | {"status": {"startTime": format_instant(at)}})
            assert isinstance(job, workloads.Job)
            workload.job, arrival = job, Arrival(at, kinds.JOBS, job)
        else:
            kind = kinds.STATEFUL_SETS if body["kind"] == "StatefulSet" else kinds.REPLICA_SETS
            defaults = {"podManagementPolicy": "OrderedReady"} if kind is kinds.STATEFUL_SETS else {}
            arrival = Arrival(at, kind, admit(kind, body | {"spec": defaults | body["spec"]}))
        self._scenario.arrivals.append(arrival)

    def _controller(self, at: Instant, body: dict[str, Any]) -> None:
        meta, spec, kind = body["metadata"], body["spec"], body["kind"]
        owner = {
            "kind": kind.replace("Deployment", "ReplicaSet"),
            "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
            "name": meta["name"],
            "uid": meta["uid"],
            "controller": True,
        }
        identity = {"name": meta["name"], "namespace": meta["namespace"], "ownerReferences": [owner]}
        workload = self._workload(at, spec["template"] | {"metadata": spec["template"].get("metadata", {}) | identity})
        workload.parallelism = msgspec.convert(spec.get("parallelism" if kind == "Job" else "replicas", 1), int)
        if kind == "Job":
            workload.completions = msgspec.convert(spec.get("completions", workload.parallelism), int)
        else:
            workload.run_for = math.inf
        in_waves = workload.parallelism < workload.completions < math.inf
        if in_waves or "activeDeadlineSeconds" in spec or meta.get("labels") or not _is_plain(meta, workload.template):
            self._add_owner(at, body, workload)
        self._pods += int(workload.completions) if kind == "Job" else workload.parallelism
        if self._pods > MOST_PODS:
            raise ValueError(f"with it the input has more than the limit of {MOST_PODS:,} pods")
        if spec.get("suspend"):
            self._scenario.ignored[f"suspended {kind}"] += 1
        elif workload.parallelism > 0:
            self._scenario.workloads.append(workload)
