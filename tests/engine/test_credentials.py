"""Against a TLS server on loopback that, as the API server does, judges the client's certificate at each request."""

import asyncio
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from muster.kube import credentials
from muster.kube.client import ApiError, Client


def identity(path):
    """A certificate that signs itself, and its key."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string(f"CN={path.name}"),
        datetime.now(UTC),
    )
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    return str(path)


def test_a_rotated_client_certificate_is_used_although_a_connection_is_open(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "RELOAD_PAUSE", 0)
    own, old, new = (identity(tmp_path / name) for name in ("server", "old", "new"))
    tls, kubeconfig = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), tmp_path / "config"
    tls.load_cert_chain(own)
    tls.verify_mode = ssl.CERT_REQUIRED
    for each in (old, new):
        tls.load_verify_locations(each)

    async def answer(request):
        return web.Response(status=200 if "new" in str(request.get_extra_info("peercert")["subject"]) else 401)

    def give(port, certificate):
        cluster = {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "c", "user": {"client-certificate": certificate, "client-key": certificate}}],
        }
        kubeconfig.write_text(json.dumps(config))

    async def rotate():
        await (server := web.ServerRunner(web.Server(answer))).setup()
        await web.TCPSite(server, "127.0.0.1", 0, ssl_context=tls).start()
        give(server.addresses[0][1], old)
        await (loaded := credentials.Credentials(str(kubeconfig))).load()
        give(server.addresses[0][1], new)
        client = Client(loaded)
        try:
            with pytest.raises(ApiError, match="401"):
                await client.send("GET", "/")
            assert await client.send("GET", "/") == b""
        finally:
            await client.close()
            await server.cleanup()

    asyncio.run(rotate())
