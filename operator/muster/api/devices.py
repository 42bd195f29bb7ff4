"""The fields of Dynamic Resource Allocation's objects that scheduling reads."""

from typing import Any

from msgspec import field

from muster.api.objects import Meta, NodeSelector, Object, Part, Present

DELETE_PROTECTION = "resource.kubernetes.io/delete-protection"
MOST_CONSUMERS = 256
MOST_DEVICES = 32
"""In one claim."""


class Expression(Part, frozen=True):
    expression: str = ""


class DeviceSelector(Part, frozen=True):
    cel: Expression = Expression()


class Config(Part, frozen=True):
    requests: tuple[str, ...] = ()
    opaque: dict[str, Any] | None = None
    source: str = ""


class ClassSpec(Part, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    config: tuple[Config, ...] = ()


class DeviceClass(Object, frozen=True):
    spec: ClassSpec = ClassSpec()


class Attribute(Part, frozen=True):
    integer: int | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class Capacity(Part, frozen=True):
    value: str | int = 0


class DeviceTaint(Part, frozen=True):
    effect: str = ""


class Device(Part, frozen=True):
    name: str
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    taints: tuple[DeviceTaint, ...] = ()
    consumes_counters: tuple[Present, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    binds_to_node: bool = False
    allow_multiple_allocations: bool = False


class DevicePool(Part, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Part, frozen=True):
    driver: str = ""
    pool: DevicePool = DevicePool()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    per_device_node_selection: bool = False
    devices: tuple[Device, ...] = ()


class ResourceSlice(Object, frozen=True):
    spec: SliceSpec = SliceSpec()


class Alternative(Part, frozen=True):
    name: str = ""
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[Present, ...] = ()
    capacity: Present | None = None


class Request(Part, frozen=True):
    name: str
    exactly: Alternative | None = None
    first_available: tuple[Alternative, ...] = ()

    @property
    def alternatives(self) -> dict[str, Alternative]:
        """By the name that an allocation gives them."""
        if self.exactly:
            return {self.name: self.exactly}
        return {f"{self.name}/{each.name}": each for each in self.first_available}


class Constraint(Part, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class Wanted(Part, frozen=True):
    requests: tuple[Request, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    config: tuple[Config, ...] = ()


class ClaimSpec(Part, frozen=True):
    devices: Wanted = Wanted()


class Result(Part, frozen=True):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool = False


class Results(Part, frozen=True):
    results: tuple[Result, ...] = ()
    config: tuple[Config, ...] = ()


class Allocation(Part, frozen=True):
    devices: Results = Results()
    node_selector: NodeSelector | None = None


class Consumer(Part, frozen=True):
    resource: str
    name: str
    uid: str
    api_group: str = ""


class ClaimStatus(Part, frozen=True):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ClaimMeta(Meta, frozen=True):
    finalizers: tuple[str, ...] = ()


class ResourceClaim(Object, frozen=True):
    metadata: ClaimMeta
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()
