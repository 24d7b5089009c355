"""http:// and https://: one file, which may be an archive."""

import asyncio
import os
import re
from pathlib import PurePosixPath
from urllib.parse import quote

import aiohttp
from yarl import URL

from controller.failure import Failure
from controller.modelserver.storage.credentials import web_headers
from controller.modelserver.storage.folder import CHUNK_BYTES, Folder

# A large model may take any time, but must keep coming.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=120)
FILE_SUFFIX = re.compile(r"\.[A-Za-z]\w*$")  # not the end of a version, as in /v1.2
ARCHIVE_TYPES = {
    "application/zip": ".zip",
    "application/x-zip-compressed": ".zip",
    "application/x-tar": ".tar",
    "application/x-gtar": ".tar",
    "application/gzip": ".tar.gz",
    "application/x-gzip": ".tar.gz",
}


def fetch(uri: str, folder: Folder) -> None:
    # Escapes that are already there stay as they are: a signed URL is signed byte for byte.
    url = URL(quote(uri.partition("#")[0], safe="%/:?&=@[]!$'()*+,;"), encoded=True)
    try:
        asyncio.run(_fetch(url, folder))
    except aiohttp.ClientPayloadError:
        raise Failure("the connection ended before the whole file had arrived") from None
    except aiohttp.TooManyRedirects:
        raise Failure("the server redirects too many times") from None
    except aiohttp.InvalidURL:
        raise Failure("it is not a valid URL") from None
    except aiohttp.ClientError as error:
        raise Failure(str(error) or type(error).__name__) from None


async def _fetch(url: URL, folder: Folder) -> None:
    async def with_credentials(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Runs again for each redirect, which must not carry them elsewhere or out of TLS."""
        if request.url.scheme in ("https", url.scheme):
            request.headers.update(web_headers(request.url.host or "", os.environ))
        return await send(request)

    headers = {"Accept-Encoding": "identity"}
    async with (
        aiohttp.ClientSession(timeout=TIMEOUT, trust_env=True, requote_redirect_url=False) as http,
        http.get(url, headers=headers, middlewares=[with_credentials]) as response,
    ):
        if response.status != 200:
            raise Failure(f"the server answered {response.status} {response.reason}")
        if response.content_type == "text/html":
            raise Failure("the server sent a web page, not a file: use the direct download link")
        with folder.create(_file_name(url, response)) as file:
            async for chunk in response.content.iter_chunked(CHUNK_BYTES):
                file.write(chunk)


def _file_name(url: URL, response: aiohttp.ClientResponse) -> str:
    offered = response.content_disposition.filename if response.content_disposition else None
    for name in (offered or "", url.name, response.url.name):
        if FILE_SUFFIX.search(name):
            return PurePosixPath(name).name
    return (url.name or "model") + ARCHIVE_TYPES.get(response.content_type, "")
