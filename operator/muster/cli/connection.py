"""One command's connection to a cluster, with the caller's own credentials."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from muster.api.text import printable
from muster.kube.client import ApiError, Client
from muster.kube.credentials import Credentials, NoCredentials

T = TypeVar("T")


def namespace_of(kubeconfig: str | None, context: str | None, given: str | None) -> str:
    namespace = given or Credentials(kubeconfig, context).namespace()
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise click.UsageError(f"no namespace can be named {namespace!r}")
    return namespace


def with_client(kubeconfig: str | None, context: str | None, work: Callable[[Client], Awaitable[T]]) -> T:
    async def connected() -> T:
        credentials = Credentials(kubeconfig, context)
        await credentials.load()
        client = Client(credentials)
        try:
            return await work(client)
        finally:
            await client.close()

    try:
        return asyncio.run(connected())
    except (NoCredentials, ApiError) as error:
        hint = " Are Muster's CRDs applied?" if isinstance(error, ApiError) and error.status == 404 else ""
        raise click.ClickException(printable(f"{error}.{hint}")) from error
