"""Simulated nodes."""

from collections.abc import Mapping

from muster.sandbox.session import Manifest

GPU = "nvidia.com/gpu"


def node(name: str, gpus: int = 8, labels: Mapping[str, str] = {}, resources: Mapping[str, str | int] = {}) -> Manifest:
    offered = {"cpu": "96", "memory": "768Gi", "ephemeral-storage": "2Ti", "pods": "110"} | (
        {GPU: str(gpus)} if gpus else {}
    )
    offered |= {resource: str(amount) for resource, amount in resources.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **labels}},
        "status": {
            "capacity": offered,
            "allocatable": offered,
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
        },
    }


def fleet(count: int, gpus: int) -> list[Manifest]:
    """Nodes in two zones."""
    zone = "topology.kubernetes.io/zone"
    return [node(f"gpu-{index + 1:0{len(str(count))}}", gpus, {zone: "ab"[index % 2]}) for index in range(count)]
