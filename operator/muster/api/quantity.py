"""Kubernetes quantities, and amounts: whole millicores of CPU, and whole units of everything else."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

Amounts = dict[str, int]

# Shared with the CRD schemas. Exponents stop at two digits, so that no value is costly to expand.
NUMBER = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)"
QUANTITY = rf"\+?{NUMBER}([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{{1,2}})?"
PERCENTAGE = r"(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%"
MAX_LENGTH = 64

_PARTS = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]+))?")
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {letter: Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", start=-3)}
_MAX_EXPONENT = 99


@lru_cache(maxsize=4096)
def parse_quantity(value: str | int) -> Fraction:
    """The exact value. The API server accepts `1e999999` in a pod; such sizes are capped far past any real one."""
    text = str(value)
    match = _PARTS.fullmatch(text)
    if match is None:
        raise ValueError(f"{text[:MAX_LENGTH]!r} is not a quantity such as 8, 500m or 1.5Gi")
    number, suffix, exponent = match.groups()
    if len(text) > 4 * MAX_LENGTH:
        return Fraction(10**_MAX_EXPONENT)
    if exponent:
        return Fraction(number) * Fraction(10) ** max(-_MAX_EXPONENT, min(_MAX_EXPONENT, int(exponent)))
    return Fraction(number) * (_BINARY.get(suffix) or _DECIMAL[suffix or " "])


def units(resource: str) -> int:
    """How many of an amount's units make one of the quantity."""
    return 1000 if resource == "cpu" else 1


def round_up(exact: Mapping[str, Fraction]) -> Amounts:
    """Amounts as Kubernetes counts requests and allocatable."""
    return {resource: math.ceil(value * units(resource)) for resource, value in exact.items()}


def parse_all(quantities: Mapping[str, str | int]) -> dict[str, Fraction]:
    return {resource: parse_quantity(value) for resource, value in quantities.items()}


def parse_quota(quantities: Mapping[str, str | int]) -> Amounts:
    """Rounds down, so that a quota is never exceeded by rounding."""
    return {resource: math.floor(value * units(resource)) for resource, value in parse_all(quantities).items()}


class Percent(float):
    """A percentage of the pool."""


Portions = dict[str, int | Percent]


def parse_portions(values: Mapping[str, str | int]) -> Portions:
    return {
        resource: Percent(str(value)[:-1]) if str(value).endswith("%") else parse_quota({resource: value})[resource]
        for resource, value in values.items()
    }


def _is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def format_amount(resource: str, amount: float) -> str:
    """The shortest exact quantity. A share, which may be fractional, keeps three decimals."""
    if _is_bytes(resource):
        whole = round(amount)
        for suffix, size in reversed(_BINARY.items()):
            if whole and whole % size == 0:
                return f"{whole // size}{suffix}"
        return str(whole)
    milli = round(amount * (1000 // units(resource)))
    return f"{milli}m" if milli % 1000 else str(milli // 1000)


def format_amounts(amounts: Mapping[str, float]) -> dict[str, str]:
    return {resource: format_amount(resource, amount) for resource, amount in sorted(amounts.items()) if amount}


def add(total: Amounts, amounts: Mapping[str, int], times: int = 1) -> None:
    """Add in place. Zeros are dropped, so that equal totals compare equal."""
    for resource, amount in amounts.items():
        if value := total.get(resource, 0) + amount * times:
            total[resource] = value
        else:
            total.pop(resource, None)


def is_accelerator(resource: str) -> bool:
    """An extended resource or a class of devices: both are named under a domain."""
    return "." in resource
