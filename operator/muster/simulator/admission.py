"""Manifests become objects, with the checks and defaults of the API server and the kubelet."""

from collections.abc import Iterator
from typing import Any

import msgspec

from muster.api import kinds, objects
from muster.api.fields import Model
from muster.api.kinds import Kind
from muster.api.names import HOST_LABEL
from muster.api.quantity import parse_all
from muster.api.requests import effective_request
from muster.cluster.resources import read
from muster.simulator.merge import SPECS

PODS_PER_NODE = 110
"""The kubelet's default."""


def _unknown(given: Any, known: Any, path: str) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(known, dict):
        for key, each in given.items():
            yield from _unknown(each, known[key], f"{path}.{key}") if key in known else [f"{path}.{key}"]
    elif isinstance(given, list) and isinstance(known, list):
        for index, (each, its) in enumerate(zip(given, known, strict=False)):
            yield from _unknown(each, its, f"{path}.{index}")


def admit(kind: Kind[objects.Object], body: dict[str, Any]) -> objects.Object:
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
        resource = read(item, SPECS[kind.name], Model)
        if resource.spec is None:
            raise ValueError(resource.error)
        if unknown := next(_unknown(body.get("spec"), resource.spec.to_json(), "spec"), None):
            raise ValueError(f"{unknown}: there is no such field")
    return item


def admit_pod(pod: dict[str, Any], classes: dict[str, dict[str, Any]]) -> objects.Pod:
    """`classes`: the PriorityClasses, by name."""
    default_class = next((name for name, each in classes.items() if each.get("globalDefault")), "")
    spec = pod.setdefault("spec", {})
    for each in (*spec.get("containers", ()), *spec.get("initContainers", ())):
        resources = each.setdefault("resources", {})
        resources["requests"] = resources.get("limits", {}) | resources.get("requests", {})
        for port in each.get("ports", ()) if spec.get("hostNetwork") else ():
            port.setdefault("hostPort", port["containerPort"])
    if "priority" not in spec and (name := spec.setdefault("priorityClassName", default_class)):
        if name not in classes and not name.startswith("system-"):
            raise ValueError(f"PriorityClass {name} is not among the input")
        named = classes.get(name, {"value": 2_000_000_000})
        spec["priority"] = named.get("value", 0)  # A snapshot leaves zeros out.
        spec |= {key: named[key] for key in named.keys() & {"preemptionPolicy"}}
    template = msgspec.convert(pod, objects.Pod)
    effective_request(template)  # So that a bad quantity is reported with its place.
    return template
