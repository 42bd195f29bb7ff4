"""etcd, the API server and the controller manager on this machine, with Muster installed as it ships."""

from __future__ import annotations

import json
import os
import secrets
import ssl
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple, Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

import muster
from muster.api.names import SYSTEM_NAMESPACE
from muster.sandbox import programs
from muster.sandbox.processes import LOOPBACK, Processes, SandboxError, free_ports

# No node lifecycle controller: simulated nodes send no heartbeats.
CONTROLLERS = (
    "cronjob,daemonset,deployment,disruption,garbagecollector,job,namespace,podgc,replicaset,serviceaccount,statefulset,"
    "ttl-after-finished,persistentvolume-binder,ephemeral-volume,pvc-protection,pv-protection,"
    "resource-claim-controller,clusterrole-aggregation"
)


def deploy_root() -> Path:
    """Where `crds/`, `manifests/` and `examples/` are: inside an installed package, or at the top of a checkout."""
    package = Path(muster.__file__).parent
    return package / "deploy" if (package / "deploy").is_dir() else package.parents[1]


def answers(url: str, token: str = "", certificate: Path | None = None) -> bool:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    try:
        https = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=certificate) if certificate else None
        )
        urllib.request.build_opener(urllib.request.ProxyHandler({}), https).open(request, timeout=2).close()
    except OSError:
        return False
    return True


class Operator(NamedTuple):
    process: subprocess.Popen[bytes]
    url: str


class ControlPlane:
    def __init__(self, logs: Path | None = None, *, install: bool = True) -> None:
        self._logs, self._wants_muster = logs, install
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.bin = programs.fetch(programs.KUBERNETES)
        with ExitStack() as cleanup:
            self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="muster-sandbox-")))
            logs = self._logs or self.folder
            logs.mkdir(parents=True, exist_ok=True)
            self.processes = Processes(logs)
            cleanup.callback(self.processes.close)
            self._start_servers()
            if self._wants_muster:
                self._install()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start_servers(self) -> None:
        folder = self.folder
        (api_port,) = free_ports(1)
        # etcd has no login, so it listens on sockets in our private folder. It wants their names as HOST:PORT.
        clients, peers = "unix://localhost:2379", "unix://localhost:2380"
        etcd = [
            self.bin / "etcd",
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            f"--quota-backend-bytes={8 * 2**30}",
        ]
        self.servers = [self.processes.start("etcd", etcd, os.environ | {"ETCD_UNSUPPORTED_ARCH": "arm64"}, folder)]

        self.server = f"https://{LOOPBACK}:{api_port}"
        self.certificate = folder / "certs" / "apiserver.crt"
        self.admin_token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        key = folder / "service-accounts.key"
        pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        key.write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*pem))
        api_server = [
            self.bin / "kube-apiserver",
            f"--etcd-servers={clients}",
            f"--cert-dir={self.certificate.parent}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={api_port}",
            "--endpoint-reconciler-type=none",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        ]
        self.servers.insert(0, self.processes.start("kube-apiserver", api_server, cwd=folder))
        self._wait_for_servers()
        self.kubeconfig = self.write_kubeconfig("admin", self.admin_token)

    def _wait_for_servers(self) -> None:
        self.processes.wait_until(
            lambda: answers(f"{self.server}/readyz", self.admin_token, self.certificate), *self.servers
        )

    def restart(self, name: Literal["kube-apiserver", "etcd"]) -> None:
        """As after a crash."""
        index = int(name == "etcd")
        for socket in self.folder.glob("localhost:*") if name == "etcd" else ():  # It would not replace them.
            socket.unlink()
        self.servers[index] = self.processes.restart(self.servers[index])
        self._wait_for_servers()

    def _install(self) -> None:
        root = deploy_root()
        self.kubectl("apply", "-f", str(root / "crds"))
        self.kubectl("apply", "-k", str(root / "manifests"))
        self.stand_in()

    def stand_in(self) -> None:
        """No container runs here. Let `start_muster` stand in for the Deployment's pod, under its ServiceAccount."""
        self.kubectl("-n", SYSTEM_NAMESPACE, "scale", "deployment/muster", "--replicas=0")
        self.kubectl("wait", "--for=condition=Established", "-f", str(deploy_root() / "crds"))
        self.muster_token = self.kubectl(
            "-n", SYSTEM_NAMESPACE, "create", "token", "muster", "--duration=8760h"
        ).strip()
        self.muster_kubeconfig = self.write_kubeconfig("muster", self.muster_token)

    def write_kubeconfig(self, name: str, token: str, server: str | None = None) -> Path:
        path = self.folder / f"{name}.kubeconfig"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": name}}],
            "clusters": [
                {
                    "name": "sandbox",
                    "cluster": {"server": server or self.server, "certificate-authority": str(self.certificate)},
                }
            ],
            "users": [{"name": name, "user": {"token": token}}],
        }
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        command = [
            str(self.bin / "kubectl"),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.folder / 'kubectl'}",
            *arguments,
        ]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if result.returncode:
            raise SandboxError(f"kubectl {' '.join(arguments)}: {result.stderr.strip()}")
        return result.stdout

    def start_controllers(self, controllers: str = CONTROLLERS) -> subprocess.Popen[bytes]:
        command = [
            self.bin / "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={controllers}",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
        ]
        return self.processes.start("kube-controller-manager", command)

    def start_kube_scheduler(self, **settings: object) -> subprocess.Popen[bytes]:
        """For comparisons. Its client is not throttled."""
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 100_000, "burst": 100_000},
            "leaderElection": {"leaderElect": False},
        }
        path = self.folder / "kube-scheduler.json"
        path.write_text(json.dumps(config | settings))
        command = [self.bin / "kube-scheduler", f"--config={path}", "--secure-port=0"]
        return self.processes.start("kube-scheduler", command)

    def start_muster(self, *arguments: str, kubeconfig: Path | None = None, name: str = "muster") -> Operator:
        address = f"{LOOPBACK}:{free_ports(1)[0]}"
        command = [sys.executable, "-m", "muster", "run", f"--listen={address}", *arguments]
        env = os.environ | {"KUBECONFIG": str(kubeconfig or self.muster_kubeconfig)}
        return Operator(self.processes.start(name, command, env), f"http://{address}")

    def wait_until_ready(self, operator: Operator) -> None:
        self.processes.wait_until(lambda: answers(f"{operator.url}/readyz"), operator.process)
