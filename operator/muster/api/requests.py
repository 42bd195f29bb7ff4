"""What a pod takes from its node, by the formula that kube-scheduler and the kubelet share."""

from collections.abc import Mapping
from fractions import Fraction

from muster.api.objects import Container, ContainerStatus, Pod, PodStatus, Quantities
from muster.api.quantity import Amounts, parse_all, round_up

_Exact = dict[str, Fraction]


def _plus(left: _Exact, right: Mapping[str, Fraction]) -> _Exact:
    return left | {resource: left.get(resource, 0) + value for resource, value in right.items()}


def _largest(left: _Exact, right: Mapping[str, Fraction]) -> _Exact:
    return left | {resource: max(left.get(resource, value), value) for resource, value in right.items()}


def _during_resize(wanted: Quantities, status: ContainerStatus | PodStatus | None, infeasible: bool) -> _Exact:
    """Until a resize is done, the node must have room for both the old and the new size."""
    if status is None or status.resources is None:
        return parse_all(wanted)
    held = _largest(parse_all(status.resources.requests), parse_all(status.allocated_resources))
    return held if infeasible else _largest(held, parse_all(wanted))


def is_sidecar(container: Container) -> bool:
    return container.restart_policy == "Always"


def resize_is_infeasible(status: PodStatus) -> bool:
    return any(c.type == "PodResizePending" and c.reason == "Infeasible" for c in status.conditions)


def effective_request(pod: Pod) -> Amounts:
    """Includes one of the node's `pods`. Resources asked for at zero are left out, since they are never checked."""
    spec = pod.spec
    status = pod.status if spec.node_name else PodStatus()
    infeasible = resize_is_infeasible(status)
    statuses = {each.name: each for each in (*status.container_statuses, *status.init_container_statuses)}

    def running(container: Container) -> _Exact:
        return _during_resize(container.resources.requests, statuses.get(container.name), infeasible)

    steady: _Exact = {}
    peak: _Exact = {}
    for container in spec.init_containers:
        if is_sidecar(container):
            steady = _plus(steady, running(container))
        else:
            peak = _largest(peak, _plus(steady, parse_all(container.resources.requests)))
    for container in spec.containers:
        steady = _plus(steady, running(container))

    total = _largest(steady, peak)
    for resource, value in _during_resize(spec.resources.requests, status, infeasible).items():
        if resource in spec.resources.requests and (resource in ("cpu", "memory") or resource.startswith("hugepages-")):
            total[resource] = value
    amounts = round_up(_plus(total, parse_all(spec.overhead)))
    return {resource: amount for resource, amount in sorted(amounts.items()) if amount > 0} | {"pods": 1}
