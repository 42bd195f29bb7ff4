"""Field types that the three resources share, each with its rule for the API server."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from muster.api.duration import DURATION, Instant, format_instant, parse_duration, parse_lifetime
from muster.api.quantity import MAX_LENGTH, PERCENTAGE, QUANTITY, parse_quantity

MAX_INT32 = 2**31 - 1
MAX_RESOURCES = 64


class Model(BaseModel):
    """Field docstrings become the descriptions that `kubectl explain` shows."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        frozen=True,
    )

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def rule(expression: str, message: str) -> dict[str, Any]:
    """A CEL rule, as schema keywords."""
    return {"x-kubernetes-validations": [{"rule": expression, "message": message}]}


def int_or_string(pattern: str, message: str) -> WithJsonSchema:
    return WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "maxLength": MAX_LENGTH}
        | rule(f"type(self) == int ? self >= 0 : self.matches(r'^({pattern})$')", message)
    )


def _check_quantity(value: str | int) -> str | int:
    if parse_quantity(value) < 0:
        raise ValueError(f"{value!r} is negative")
    return value


def _check_portion(value: str | int) -> str | int:
    return value if re.fullmatch(PERCENTAGE, str(value)) else _check_quantity(value)


def _check_duration(text: str) -> str:
    parse_duration(text)
    return text


def _check_lifetime(text: str) -> str:
    parse_lifetime(text)
    return text


Quantity = Annotated[
    str | int,
    AfterValidator(_check_quantity),
    int_or_string(QUANTITY, "must be a quantity of zero or more, such as 8, 500m or 1.5Gi"),
]
Quantities = Annotated[dict[str, Quantity], Field(max_length=MAX_RESOURCES)]
Portion = Annotated[
    str | int,
    AfterValidator(_check_portion),
    int_or_string(f"{QUANTITY}|{PERCENTAGE}", "must be a quantity such as 8 or 1.5Gi, or a percentage up to 100%"),
]
Portions = Annotated[dict[str, Portion], Field(max_length=MAX_RESOURCES)]
ClassLimits = Annotated[dict[str, Portions], Field(max_length=32)]
Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Duration = Annotated[
    str,
    AfterValidator(_check_duration),
    WithJsonSchema(
        {"type": "string", "maxLength": MAX_LENGTH}
        | rule(f"self.matches(r'^{DURATION}$')", "must be a duration such as 90s, 10m, 1h30m or 7d")
    ),
]
Lifetime = Annotated[
    str,
    AfterValidator(_check_lifetime),
    WithJsonSchema(
        {"type": "string", "maxLength": MAX_LENGTH}
        | rule(
            f"self.matches(r'^{DURATION}$') && self.matches('[1-9]')", "must be a duration above 0, such as 1h30m or 7d"
        )
    ),
]
NAME = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
Name = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
LabelKey = Annotated[str, Field(max_length=317, pattern=r"^([-a-z0-9.]+/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$")]
Count = Annotated[int, Field(ge=0, le=MAX_INT32)]
Weight = Annotated[float, Field(ge=0, le=1_000_000)]


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str = ""
    """The cause, in one word."""
    message: str = ""
    """The cause and the remedy, for people."""
    last_transition_time: Timestamp | None = None
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the spec that the condition describes."""


def find_condition(conditions: list[Condition], kind: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == kind), None)


def updated(
    kind: str, holds: bool, reason: str, message: str, old: list[Condition], generation: int, now: Instant
) -> Condition:
    before = find_condition(old, kind)
    unchanged = before is not None and (before.status == "True") == holds
    return Condition(
        type=kind,
        status="True" if holds else "False",
        reason=str(reason),
        message=message,
        last_transition_time=before.last_transition_time if before and unchanged else format_instant(now),
        observed_generation=generation,
    )


class RateLimit(Model):
    pods_per_second: Annotated[float, Field(gt=0, le=1_000_000)] | None = None
    """How fast tokens come back. Each pod that starts takes one."""
    burst: Annotated[int, Field(ge=1, le=MAX_INT32)] | None = None
    """The most tokens there can be, and so the largest gang. Default: 1000."""


_VALUES_RULE = rule(
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "In and NotIn need values; Exists and DoesNotExist take none",
)


class LabelRequirement(Model):
    model_config = ConfigDict(json_schema_extra=_VALUES_RULE)

    key: str
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How it is tested."""
    values: list[str] = []
    """For In and NotIn."""


class LabelSelector(Model):
    match_labels: dict[str, str] = {}
    """Labels that must have these values."""
    match_expressions: Annotated[list[LabelRequirement], Field(max_length=64)] = []
    """Requirements that must all hold."""
