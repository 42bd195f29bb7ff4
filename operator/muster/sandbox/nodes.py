"""Simulated nodes."""

from collections.abc import Mapping

from muster.api.names import GPU, HOST_LABEL, ZONE_LABEL
from muster.sandbox.session import Manifest

ZONE = ZONE_LABEL
DEVICES = "sandbox.muster.dev/devices"
MOST_DEVICES = 128  # What one ResourceSlice holds.


def node(
    name: str, gpus: int = 8, labels: Mapping[str, str] = {}, resources: Mapping[str, str | int] = {}, devices: int = 0
) -> Manifest:
    offered = {"cpu": "96", "memory": "768Gi", "ephemeral-storage": "2Ti", "pods": "110"} | (
        {GPU: str(gpus)} if gpus else {}
    )
    offered |= {resource: str(amount) for resource, amount in resources.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {HOST_LABEL: name, "kubernetes.io/os": "linux", **labels},
            "annotations": {DEVICES: str(devices)} if devices else {},
        },
        "status": {
            "capacity": offered,
            "allocatable": offered,
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
        },
    }


def fleet(count: int, gpus: int, devices: int) -> list[Manifest]:
    """Nodes in two zones."""
    return [
        node(f"gpu-{index + 1:0{len(str(count))}}", gpus, {ZONE: "ab"[index % 2]}, devices=devices)
        for index in range(count)
    ]
