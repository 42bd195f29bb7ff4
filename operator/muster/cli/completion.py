"""Values for the shell to complete. A cluster that fails or is slow gives none."""

import click

PATIENCE = 3.0


def contexts(context: click.Context, _parameter: click.Parameter, partial: str) -> list[str]:
    from muster.kube.credentials import Credentials

    return [name for name in Credentials(context.params.get("kubeconfig")).contexts()[0] if name.startswith(partial)]


def namespaces(context: click.Context, _parameter: click.Parameter, partial: str) -> list[str]:
    return [name for name in _names(context, "namespace") if name.startswith(partial)]


def subjects(context: click.Context, _parameter: click.Parameter, partial: str) -> list[str]:
    kind, slash, rest = partial.rpartition("/")
    names = _names(context, *([kind] if kind else ["job", "podgroup", "pod"]))
    return [kind + slash + name for name in names if name.startswith(rest)]


def _names(context: click.Context, *wanted: str) -> list[str]:
    import asyncio

    from muster.api import kinds
    from muster.cli.connection import namespace_of, with_client
    from muster.kube.client import Client
    from muster.kube.survey import permitted

    where = context.params.get("kubeconfig"), context.params.get("context")

    async def listed(client: Client) -> list[str]:
        namespace = "" if "namespace" in wanted else namespace_of(*where, context.params.get("namespace"))
        known = kinds.NAMESPACES, kinds.PODS, kinds.POD_GROUPS, *kinds.OWNERS
        chosen = {kind.name: kind for kind in reversed(known) if kind.name.lower() in wanted}
        async with asyncio.timeout(PATIENCE):
            lists = [await permitted(client, kind, namespace) for kind in chosen.values()]
        return sorted({item.metadata.name for items in lists for item in items or ()})

    try:
        return with_client(*where, listed)
    except (click.ClickException, TimeoutError):
        return []
