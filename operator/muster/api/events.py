"""What the commands read of Events and Leases."""

from datetime import datetime

from muster.api.kinds import EVENTS, LEASES, Kind
from muster.api.objects import Object, OwnerReference, Part


class Event(Object, frozen=True):
    involved_object: OwnerReference = OwnerReference()
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None


class LeaseSpec(Part, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: datetime | None = None


class Lease(Object, frozen=True):
    spec: LeaseSpec = LeaseSpec()


READ_EVENTS = Kind(EVENTS.name, EVENTS.api_version, EVENTS.plural, Event)
READ_LEASES = Kind(LEASES.name, LEASES.api_version, LEASES.plural, Lease)
