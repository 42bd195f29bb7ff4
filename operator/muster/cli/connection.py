"""One command's connection to a cluster, with the caller's own credentials."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from muster.kube.client import ApiError, Client
from muster.kube.credentials import Credentials, NoCredentials

T = TypeVar("T")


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
        raise click.ClickException(f"{error}.{hint}") from error
