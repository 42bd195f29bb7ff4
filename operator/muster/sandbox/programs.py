"""Programs from conda-forge. Each set is fetched once, when it is first needed."""

import asyncio
import fcntl
import os
import sys
from pathlib import Path
from typing import NamedTuple

import rattler

from muster.sandbox.processes import SandboxError


class Programs(NamedTuple):
    name: str
    version: str
    packages: tuple[str, ...]
    """These are fetched at that version."""
    companions: tuple[str, ...] = ()
    """These at any."""


KUBERNETES = Programs("Kubernetes", "1.34.3", ("kubernetes-server", "kubernetes-client"), ("etcd",))
"""etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kubectl."""
HELM = Programs("Helm", "4.2.0", ("kubernetes-helm",))


async def _install(programs: Programs, prefix: Path, cache: Path) -> None:
    specs = [*(f"{package}={programs.version}" for package in programs.packages), *programs.companions]
    gateway = rattler.Gateway(cache_dir=cache / "index")
    records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def fetch(programs: Programs) -> Path:
    """The folder that holds them."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "muster"
    prefix = cache / f"{programs.name.lower()}-{programs.version}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print(f"Fetching {programs.name} {programs.version} from conda-forge into {cache}, once.", file=sys.stderr)
            try:
                asyncio.run(_install(programs, prefix, cache))
            except Exception as error:  # rattler's errors have no common base.
                raise SandboxError(f"cannot fetch {programs.name} from conda-forge: {error}") from error
            (prefix / "complete").touch()
    return prefix / "bin"
