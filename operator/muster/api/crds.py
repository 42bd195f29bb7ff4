"""The CustomResourceDefinitions, generated from the models: `python -m muster.api.crds crds`."""

import sys
from pathlib import Path
from typing import Any

import yaml

from muster.api.fields import Model
from muster.api.names import GROUP, VERSION
from muster.api.podgroup import PodGroup
from muster.api.policy import SchedulingPolicy
from muster.api.queue import Queue

Schema = dict[str, Any]


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Schema:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _condition(kind: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{kind}")].{field}'


def _structural(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    """Rewrite pydantic's JSON Schema in the subset that Kubernetes takes: no references, nulls or titles."""
    schema = dict(schema)
    if "anyOf" in schema:
        [present] = [option for option in schema.pop("anyOf") if option != {"type": "null"}]
        schema = present | schema
    if "$ref" in schema:
        schema = definitions[schema.pop("$ref").rpartition("/")[2]] | schema
    schema.pop("title", None)
    if isinstance(schema.get("default"), dict) and "properties" in schema:
        schema["default"] = {}  # The fields have their own defaults.
    elif schema.get("default") in (None, "", {}, []):
        schema.pop("default", None)
    if "exclusiveMinimum" in schema:
        schema |= {"minimum": schema["exclusiveMinimum"], "exclusiveMinimum": True}
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "properties" in schema:
        schema["properties"] = {name: _structural(field, definitions) for name, field in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if key in schema:
            schema[key] = _structural(schema[key], definitions)
    return schema


def _definition(model: type[Model], plural: str, short: str, scope: str, columns: list[Schema]) -> Schema:
    schema = model.model_json_schema()
    definitions = schema.pop("$defs")
    kind = model.__name__
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [*columns, _column("Age", ".metadata.creationTimestamp", "date")],
        "schema": {"openAPIV3Schema": _structural(schema, definitions)},
    }
    names = {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": [short], "categories": ["muster"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {"group": GROUP, "scope": scope, "names": names, "versions": [version]},
    }


def render() -> dict[str, str]:
    """The text of each file in `crds/`."""
    group_columns = [
        _column("Queue", ".status.queue"),
        _column("Min", ".spec.minMember", "integer"),
        _column("Bound", ".status.bound", "integer"),
        _column("Position", ".status.position", "integer", wide=True),
        _column("Starts by", ".status.estimatedStart", wide=True),
        _column("Phase", ".status.phase"),
        _column("Reason", _condition("Scheduled", "reason")),
        _column("Message", _condition("Scheduled", "message"), wide=True),
    ]
    queue_columns = [
        _column("Parent", ".spec.parent"),
        _column("State", ".status.state"),
        _column("Running", ".status.runningGroups", "integer"),
        _column("Pending", ".status.pendingGroups", "integer"),
        _column("Used/Guaranteed/Limit", ".status.usage"),
        _column("Weight", ".spec.weight", "number", wide=True),
        _column("Message", _condition("Ready", "message"), wide=True),
    ]
    policy_columns = [
        _column("Nodes", ".status.nodes", "integer"),
        _column("Used/Capacity", ".status.usage"),
        _column("Shard", ".spec.shard"),
        _column("Leader", ".status.leader"),
        _column("Strategy", ".spec.placement.strategy", wide=True),
        _column("Ready", _condition("Ready", "status")),
        _column("Reason", _condition("Ready", "reason")),
        _column("Message", _condition("Ready", "message"), wide=True),
    ]
    definitions = [
        _definition(PodGroup, "podgroups", "mpg", "Namespaced", group_columns),
        _definition(Queue, "queues", "mq", "Cluster", queue_columns),
        _definition(SchedulingPolicy, "schedulingpolicies", "msp", "Cluster", policy_columns),
    ]
    header = "# Generated from operator/muster/api by `make crds`.\n"
    return {
        f"{crd['spec']['names']['plural']}.yaml": header + yaml.safe_dump(crd, sort_keys=False, width=120)
        for crd in definitions
    }


if __name__ == "__main__":
    for file_name, text in render().items():
        (Path(sys.argv[1]) / file_name).write_text(text, encoding="utf-8")
