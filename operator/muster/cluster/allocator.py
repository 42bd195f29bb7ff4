"""Choosing devices for a pod's claims on one node: a depth-first search, as requests may compete for devices."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from muster.api import cel
from muster.api.devices import MOST_DEVICES, Alternative, Attribute, Request, Wanted
from muster.cluster.inventory import Entry, Inventory, Selectors

STEPS = 20_000


class Pick(NamedTuple):
    claim: int
    request: str
    device: int


def _attribute(entry: Entry, name: str) -> Attribute | None:
    driver, attributes = entry.source.driver, entry.device.attributes
    domain, local = cel.qualified(driver, name)
    return attributes.get(name) or (attributes.get(local) if domain == driver else None)


class Allocator:
    def __init__(
        self,
        inventory: Inventory,
        claims: Sequence[Wanted],
        near: list[int],
        free: set[int],
        selectors: Callable[[Alternative], Selectors],
    ) -> None:
        self._inventory, self._claims, self._near, self._free, self._selectors = (
            inventory,
            claims,
            near,
            free,
            selectors,
        )
        self._steps = 0

    def run(self) -> list[Pick] | None:
        requests = [(index, request) for index, claim in enumerate(self._claims) for request in claim.requests]
        return self._search(requests, [])

    def _search(self, requests: list[tuple[int, Request]], picks: list[Pick]) -> list[Pick] | None:
        if not requests:
            return picks
        claim, request = requests[0]
        for name, alternative in request.alternatives.items():
            for devices in self._options(claim, name, alternative, picks):
                self._steps += 1
                if self._steps > STEPS:
                    return None
                found = self._search(requests[1:], picks + [Pick(claim, name, device) for device in devices])
                if found is not None:
                    return found
        return None

    def _options(self, claim: int, name: str, wanted: Alternative, picks: list[Pick]) -> Iterator[Sequence[int]]:
        entries, mask = self._inventory.entries, self._inventory.matching(self._selectors(wanted))
        matching, taken = [index for index in self._near if mask[index]], {pick.device for pick in picks}
        everything = wanted.allocation_mode == "All"
        count = len(matching) if everything else wanted.count
        if not 0 < count <= MOST_DEVICES - sum(pick.claim == claim for pick in picks):
            return
        if everything and not all(entries[index].complete for index in matching):
            return
        rules = [each for each in self._claims[claim].constraints if covers(each.requests, name)]
        # Devices go together only if they agree on every matched attribute, with each other and with earlier picks.
        alike: dict[tuple[Attribute | None, ...], list[int]] = {}
        for index in matching:
            if index in self._free and index not in taken:
                alike.setdefault(tuple(_attribute(entries[index], rule.match_attribute) for rule in rules), []).append(
                    index
                )
        for values, devices in alike.items():
            if all(
                value is not None
                and all(
                    _attribute(entries[pick.device], rule.match_attribute) == value
                    for pick in picks
                    if pick.claim == claim and covers(rule.requests, pick.request)
                )
                for rule, value in zip(rules, values, strict=True)
            ):
                yield from combinations(devices, count)


def covers(requests: tuple[str, ...], name: str) -> bool:
    """Whether a list of requests, where empty means all, is about this request or alternative."""
    return not requests or name in requests or name.partition("/")[0] in requests
