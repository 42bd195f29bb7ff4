"""What the files add up to, with the defaults that the API server would have filled in."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from muster.api import kinds, objects, workloads
from muster.api.duration import Instant, format_instant, parse_duration, parse_instant
from muster.api.fields import Model
from muster.api.kinds import Kind
from muster.api.names import GROUP, HOST_LABEL, RUN_FOR_ANNOTATION, SUBMIT_AFTER_ANNOTATION
from muster.api.podgroup import PodGroupSpec
from muster.api.policy import PolicySpec
from muster.api.quantity import parse_all
from muster.api.queue import QueueSpec
from muster.api.requests import effective_request
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.cluster.resources import read
from muster.simulator import traces
from muster.simulator.files import Document, InputError, documents

MOST_PODS = 5_000_000
PODS_PER_NODE = 110
"""The kubelet's default."""
EPOCH = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
_WORKLOADS = ("Job", "Deployment", "ReplicaSet", "StatefulSet")
_NAMESPACED = (
    *_WORKLOADS,
    "Pod",
    "PodGroup",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "ResourceClaim",
    "CSIStorageCapacity",
)
_SPECS: dict[str, type[Model]] = {"PodGroup": PodGroupSpec, "Queue": QueueSpec, "SchedulingPolicy": PolicySpec}
_HOMES = dict.fromkeys(_SPECS, GROUP) | dict.fromkeys(_WORKLOADS, "apps") | {"Job": "batch"}
"""Other API groups have kinds of the same names."""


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


@cache
def _kinds() -> list[Kind[objects.Object]]:
    return list(Intake(Cluster()).feeds)


def _kind_of(body: dict[str, Any]) -> Kind[objects.Object] | None:
    """Kinds of one name differ by their API group, or if they share that, by version."""
    name, version = body["kind"].partition(".")[0], body.get("apiVersion", "")
    exact = "." in body["kind"] or (version and name not in _HOMES)
    found = [
        kind
        for kind in _kinds()
        if kind.name == name and (kind.api_version == version or not (exact and (kind.owner or name in _HOMES)))
    ]
    return min(found, key=lambda kind: kind.api_version != version, default=None)


def load(paths: Sequence[Path]) -> Scenario:
    readers = {".swf": traces.swf, ".csv": traces.table}
    return from_documents(each for path in paths for each in readers.get(path.suffix.lower(), documents)(path))


def from_documents(found: Iterable[Document]) -> Scenario:
    """A later object replaces an earlier one of the same kind and name, as `kubectl replace` would."""
    merged: dict[tuple[str, ...], Document] = {}
    times = []
    for place, body in found:
        with _At(place):
            if body["kind"] == "Snapshot":
                times.append(parse_instant(body["takenAt"]))
                continue
            meta = body["metadata"] = dict(body.get("metadata", {}))
            if not meta.setdefault("name", f"{meta['generateName']}{len(merged)}" if "generateName" in meta else ""):
                raise ValueError("it has no metadata.name")
            home = _HOMES.get(body["kind"])
            if home and body.get("apiVersion", home).partition("/")[0] != home:
                body["kind"] = f"{body['kind']}.{body['apiVersion']}"
            meta["namespace"] = (
                meta.get("namespace", "default")
                if body["kind"] in _NAMESPACED or ((kind := _kind_of(body)) and kind.owner)
                else ""
            )
            key = body["kind"], meta["namespace"], meta["name"]
            earlier = merged[key].body if key in merged else {"metadata": {}}
            body["metadata"] = {
                k: v for k, v in earlier["metadata"].items() if k in ("uid", "creationTimestamp")
            } | meta
            merged[key] = Document(place, {k: v for k, v in earlier.items() if k == "status"} | body)
            if created := meta.get("creationTimestamp"):
                times.append(parse_instant(created))
    if any(key[0] == "Node" and "default" not in each.body for key, each in merged.items()):
        merged = {key: each for key, each in merged.items() if key[0] != "Node" or "default" not in each.body}
    return _Builder(Scenario(max(times, default=EPOCH)), list(merged.values())).build()


def _unknown(given: Any, known: Any, path: str) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(known, dict):
        for key, each in given.items():
            yield from _unknown(each, known[key], f"{path}.{key}") if key in known else [f"{path}.{key}"]
    elif isinstance(given, list) and isinstance(known, list):
        for index, (each, its) in enumerate(zip(given, known, strict=False)):
            yield from _unknown(each, its, f"{path}.{index}")


def _is_plain(meta: dict[str, Any], pod: objects.Pod) -> bool:
    """Whether neither a workload nor its pods have an annotation that scheduling reads."""
    own = msgspec.convert(meta.get("annotations", {}), workloads.OwnerAnnotations)
    return (own, pod.metadata.annotations) == (workloads.NO_ANNOTATIONS, objects.NO_ANNOTATIONS)


class _At:
    """Anything wrong with an object becomes an error that says where it is."""

    def __init__(self, place: str) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, KeyError):
            raise InputError(self._place, f"the field {error} is missing") from error
        if isinstance(error, TypeError | AttributeError):
            raise InputError(self._place, f"a field has the wrong type ({error})") from error
        if isinstance(error, ValueError | OverflowError):
            raise InputError(self._place, error) from error


class _Builder:
    def __init__(self, scenario: Scenario, found: list[Document]) -> None:
        self._scenario, self._documents = scenario, found
        self._classes = {
            each.body["metadata"]["name"]: each.body for each in found if each.body["kind"] == "PriorityClass"
        }
        self._default_class = next((name for name, each in self._classes.items() if each.get("globalDefault")), "")
        self._pods = 0

    def build(self) -> Scenario:
        has_pods = any(body["kind"] == "Pod" for _, body in self._documents)
        for serial, (place, body) in enumerate(self._documents):
            meta = body["metadata"]
            with _At(f"{place} ({body['kind']} {meta['name']})"):
                # A snapshot has its workloads without their templates.
                summary = "uid" in meta and "template" not in body.get("spec", {})
                template = body["spec"]["template"] if body["kind"] in _WORKLOADS and not summary else {}
                notes = template.get("metadata", {}).get("annotations", {}) | meta.get("annotations", {})
                at = self._scenario.start + parse_duration(notes.get(SUBMIT_AFTER_ANNOTATION, "0s"))
                # One that a cluster already runs has its pods among the input.
                live = summary or ("uid" in meta and bool(body.get("status")))
                meta.setdefault("uid", f"object-{serial:012}")
                meta.setdefault("creationTimestamp", format_instant(at))
                if body["kind"] == "Pod":
                    self._scenario.workloads.append(self._workload(at, body))
                elif body["kind"] in _WORKLOADS and not live:
                    self._controller(at, body)
                elif (kind := _kind_of(body)) and not (template and not has_pods):
                    self._scenario.arrivals.append(Arrival(at, kind, self._object(kind, body)))
                elif not live:
                    self._scenario.ignored[body["kind"]] += 1
                elif template and not has_pods:
                    self._scenario.ignored[f"{body['kind']} from a cluster, without its pods"] += 1
        return self._scenario

    def _object(self, kind: Kind[objects.Object], body: dict[str, Any]) -> objects.Object:
        if kind is kinds.NODES:
            status = body.setdefault("status", {})
            if offered := status.get("allocatable", status.get("capacity")):
                status["allocatable"] = {"pods": PODS_PER_NODE} | offered
                parse_all(offered)
            body["metadata"]["labels"] = {HOST_LABEL: body["metadata"]["name"]} | body["metadata"].get("labels", {})
        if kind is kinds.NAMESPACES:
            body["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = body["metadata"]["name"]
        item = msgspec.json.decode(msgspec.json.encode(body), type=kind.type)
        if isinstance(item, objects.Custom):
            resource = read(item, _SPECS[kind.name], Model)
            if resource.spec is None:
                raise ValueError(resource.error)
            if unknown := next(_unknown(body.get("spec"), resource.spec.to_json(), "spec"), None):
                raise ValueError(f"{unknown}: there is no such field")
        return item

    def _workload(self, at: Instant, pod: dict[str, Any]) -> Workload:
        spec = pod.setdefault("spec", {})
        for each in (*spec.get("containers", ()), *spec.get("initContainers", ())):
            resources = each.setdefault("resources", {})
            resources["requests"] = resources.get("limits", {}) | resources.get("requests", {})
            for port in each.get("ports", ()) if spec.get("hostNetwork") else ():
                port.setdefault("hostPort", port["containerPort"])
        if "priority" not in spec and (name := spec.setdefault("priorityClassName", self._default_class)):
            if name not in self._classes and not name.startswith("system-"):
                raise ValueError(f"PriorityClass {name} is not among the input")
            named = self._classes.get(name, {"value": 2_000_000_000})
            spec["priority"] = named.get("value", 0)  # A snapshot leaves zeros out.
            spec |= {key: named[key] for key in named.keys() & {"preemptionPolicy"}}
        template = msgspec.convert(pod, objects.Pod)
        effective_request(template)  # So that a bad quantity is reported with its place.
        run_for = pod["metadata"].get("annotations", {}).get(RUN_FOR_ANNOTATION)
        return Workload(at, template, math.inf if run_for is None else parse_duration(run_for))

    def _add_owner(self, at: Instant, body: dict[str, Any], workload: Workload) -> None:
        if body["kind"] == "Job":
            job = self._object(kinds.JOBS, body | {"status": {"startTime": format_instant(at)}})
            assert isinstance(job, workloads.Job)
            workload.job, arrival = job, Arrival(at, kinds.JOBS, job)
        else:
            kind = kinds.STATEFUL_SETS if body["kind"] == "StatefulSet" else kinds.REPLICA_SETS
            defaults = {"podManagementPolicy": "OrderedReady"} if kind is kinds.STATEFUL_SETS else {}
            arrival = Arrival(at, kind, self._object(kind, body | {"spec": defaults | body["spec"]}))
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
        if spec.keys() & {"activeDeadlineSeconds"} or meta.get("labels") or not _is_plain(meta, workload.template):
            self._add_owner(at, body, workload)
        self._pods += int(workload.completions) if kind == "Job" else workload.parallelism
        if self._pods > MOST_PODS:
            raise ValueError(f"with it the input has more than the limit of {MOST_PODS:,} pods")
        if spec.get("suspend"):
            self._scenario.ignored[f"suspended {kind}"] += 1
        elif workload.parallelism > 0:
            self._scenario.workloads.append(workload)
