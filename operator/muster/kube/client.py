"""HTTP calls to the API server, with every failure as one exception."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable, Mapping
from functools import cache
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from muster.kube.credentials import Credentials

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
NO_REPLY = 0
TIMEOUT = 30.0


class ApiError(Exception):
    def __init__(self, status: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(f"{status} {message}" if status else message)
        self.status = status
        """NO_REPLY when the request may or may not have arrived."""
        self.message = message
        self.retry_after = retry_after

    @property
    def may_pass(self) -> bool:
        """Whether it is about the server's state, and not about the request."""
        return self.status in (NO_REPLY, 401, 429) or self.status >= 500


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""


async def _failure(response: aiohttp.ClientResponse) -> ApiError:
    body = await response.read()
    try:
        message = msgspec.json.decode(body, type=Status).message
    except msgspec.DecodeError:  # From a proxy, not from the API server.
        message = body.decode(errors="replace").strip()
    wait = response.headers.get("Retry-After", "")
    return ApiError(response.status, message[:1024], min(float(wait), 60.0) if wait.isdecimal() else 0.0)


def _no_reply(error: Exception) -> ApiError:
    return ApiError(NO_REPLY, f"no reply from the API server: {str(error) or 'timed out'}")


@cache
def _within(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=seconds)


class Client:
    def __init__(self, credentials: Credentials) -> None:
        self._server, self._credentials = credentials.server, credentials
        self._session = credentials.session()
        self.failures: Counter[int] = Counter()
        """By status. A 404 or 409 is an ordinary answer."""

    def _counted(self, error: ApiError) -> ApiError:
        if error.status not in (404, 409):
            self.failures[error.status] += 1
        return error

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = JSON,
        query: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> bytes:
        try:
            async with self._session.request(
                method,
                URL(self._server + path, encoded=True),
                params=query,
                data=None if body is None else msgspec.json.encode(body),
                headers={"Content-Type": content_type},
                timeout=_within(timeout),
                allow_redirects=False,
                ssl=self._credentials.tls,
            ) as response:
                if response.status >= 300:
                    raise self._counted(await _failure(response))
                return await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise self._counted(_no_reply(error)) from error

    async def lines(
        self, path: str, query: Mapping[str, str], silence: float, opened: Callable[[], None]
    ) -> AsyncGenerator[list[bytes], None]:
        """A stream's whole lines, in batches as they arrive. It fails after `silence` seconds without a byte."""
        timeout = aiohttp.ClientTimeout(connect=silence, sock_read=silence)
        try:
            async with self._session.get(
                self._server + path, params=query, timeout=timeout, ssl=self._credentials.tls
            ) as response:
                if response.status >= 300:
                    raise self._counted(await _failure(response))
                opened()
                rest = b""
                async for chunk in response.content.iter_any():
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield lines
        except (aiohttp.ClientError, OSError) as error:
            raise self._counted(_no_reply(error)) from error
