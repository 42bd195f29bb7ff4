"""Where the API server is, and how to prove who we are."""

import asyncio
import logging
import os
import ssl
import time
from pathlib import Path

import aiohttp
from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration

log = logging.getLogger(__name__)

RELOAD_PAUSE = 1.0
PLUGIN_TIMEOUT = 60.0
OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class NoCredentials(Exception):
    pass


class Credentials:
    """From a kubeconfig, or from the pod's ServiceAccount. Read again when the API server refuses them."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._context = context
        self._kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        self._configuration = Configuration()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        """Another object after each load, so that a request that names it gets no connection with an old
        certificate."""
        self._loaded_at = 0.0
        self._reloading = asyncio.Lock()

    @property
    def server(self) -> str:
        return str(self._configuration.host).rstrip("/")

    @property
    def _in_cluster(self) -> bool:
        return self._kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ

    def contexts(self) -> tuple[dict[str, str], str]:
        """The namespace of each context in the kubeconfig, and the name of the one in use."""
        try:
            every, current = config.list_kube_config_contexts(self._kubeconfig)
        except Exception:  # `load` reports a kubeconfig that cannot be used.
            return {}, ""
        namespaces = {each["name"]: each["context"].get("namespace", "") for each in every}
        return namespaces, self._context or (current["name"] if current else "")

    def namespace(self) -> str:
        """The one that kubectl would use."""
        if self._in_cluster and OWN_NAMESPACE.exists():
            return OWN_NAMESPACE.read_text().strip()
        namespaces, current = self.contexts()
        return namespaces.get(current) or "default"

    async def load(self) -> None:
        configuration, tls = Configuration(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._loaded_at = time.monotonic()
        try:
            if self._in_cluster:
                config.load_incluster_config(client_configuration=configuration)
            else:
                async with asyncio.timeout(PLUGIN_TIMEOUT):
                    await config.load_kube_config(
                        self._kubeconfig, self._context, client_configuration=configuration, persist_config=False
                    )
            if configuration.ssl_ca_cert:
                tls.load_verify_locations(configuration.ssl_ca_cert)
            else:
                tls.load_default_certs()
            if configuration.cert_file:
                tls.load_cert_chain(configuration.cert_file, configuration.key_file)
        except Exception as error:  # The loader lets YAML, key and file errors through as they come.
            source = self._kubeconfig or "the ServiceAccount or ~/.kube/config"
            raise NoCredentials(f"cannot read cluster credentials from {source}: {error}") from error
        if not configuration.verify_ssl:
            tls.check_hostname = False
            tls.verify_mode = ssl.CERT_NONE
        self._configuration, self.tls = configuration, tls

    def session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            # No limit: callers bound their own requests, so that a Lease renewal never queues behind binds.
            connector=aiohttp.TCPConnector(limit=0, ssl=self.tls),
            middlewares=(self._authenticate,),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Compressing a list costs the API server more than sending it.
            headers={"User-Agent": "muster", "Accept-Encoding": "identity"},
            proxy=self._configuration.proxy,
            read_bufsize=2**20,
        )

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        configuration = self._configuration
        request.server_hostname = configuration.tls_server_name
        # In a cluster, this call also rereads the token file each minute.
        if token := await configuration.get_api_key_with_prefix("BearerToken"):
            request.headers["Authorization"] = token
        response = await send(request)
        if response.status == 401:
            await self._reload()
        return response

    async def _reload(self) -> None:
        async with self._reloading:
            if time.monotonic() - self._loaded_at >= RELOAD_PAUSE:
                try:
                    await self.load()
                except NoCredentials as error:
                    log.warning("%s", error)
