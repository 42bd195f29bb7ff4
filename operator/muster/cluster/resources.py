"""One of Muster's own resources, read through its model."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import ValidationError

from muster.api import objects
from muster.api.fields import Model

Spec = TypeVar("Spec", bound=Model)
Status = TypeVar("Status", bound=Model)


@dataclass(frozen=True, slots=True)
class Resource(Generic[Spec, Status]):
    meta: objects.Meta
    spec: Spec | None
    """None when the API server accepted what the model refuses; `error` then says why."""
    status: Status
    error: str = ""


def read(source: objects.Custom, spec: type[Spec], status: type[Status]) -> Resource[Spec, Status]:
    try:
        observed = status.model_validate_json(bytes(source.status))
    except ValidationError:
        observed = status()  # The status is Muster's to write, and is about to be.
    try:
        return Resource(source.metadata, spec.model_validate_json(bytes(source.spec)), observed)
    except ValidationError as error:
        first = error.errors()[0]
        path = ".".join(map(str, ("spec", *first["loc"])))
        return Resource(source.metadata, None, observed, f"{path}: {first['msg'].removeprefix('Value error, ')}")
