"""Durations such as `90s`, `1h30m` and `7d`, and instants."""

import re
from datetime import UTC, datetime

Instant = float
"""Seconds since the Unix epoch: wall time, because deadlines are rebuilt from API objects."""

# Shared with the CRD schemas.
DURATION = r"([0-9]{1,9}(ms|s|m|h|d)){1,5}"

_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}


def parse_duration(text: str) -> float:
    """The duration in seconds."""
    if not re.fullmatch(DURATION, text):
        raise ValueError(f"{text[:64]!r} is not a duration such as 90s, 10m, 1h30m or 7d")
    return sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"([0-9]+)([a-z]+)", text))


def parse_lifetime(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise ValueError(f"{text!r} is not above 0")
    return seconds


def format_instant(instant: Instant) -> str:
    return datetime.fromtimestamp(instant, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_instant(text: str) -> Instant:
    return datetime.fromisoformat(text).timestamp()


def format_duration(seconds: float) -> str:
    """To its two largest units."""
    left, parts = round(seconds), list[str]()
    for unit in ("d", "h", "m", "s"):
        count, left = divmod(left, int(_SECONDS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
