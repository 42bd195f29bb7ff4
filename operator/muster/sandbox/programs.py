"""The Kubernetes programs, fetched once from conda-forge."""

import asyncio
import fcntl
import os
import sys
from pathlib import Path

import rattler

from muster.sandbox.processes import SandboxError

KUBERNETES = "1.34.3"
_PACKAGES = (f"kubernetes-server={KUBERNETES}", f"kubernetes-client={KUBERNETES}", "etcd")


async def _install(prefix: Path, cache: Path) -> None:
    gateway = rattler.Gateway(cache_dir=cache / "index")
    records = await rattler.solve(["conda-forge"], _PACKAGES, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def fetch() -> Path:
    """The folder that holds etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kubectl."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster"
    prefix = cache / f"kubernetes-{KUBERNETES}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print(f"Fetching Kubernetes {KUBERNETES} from conda-forge into {cache}, once.", file=sys.stderr)
            try:
                asyncio.run(_install(prefix, cache))
            except Exception as error:  # rattler's errors have no common base.
                raise SandboxError(f"cannot fetch Kubernetes from conda-forge: {error}") from error
            (prefix / "complete").touch()
    return prefix / "bin"
