"""The proxies and stand-in engines that a benchmark runs as processes, all on loopback."""

import asyncio
import grp
import os
import pwd
import resource
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from controller.local import tools
from controller.local.addresses import can_bind, free_port
from controller.local.children import Child

NGINX = tools.Package("nginx", "1.31.1")
_SGLANG = Path(__file__).parents[1] / ".venv/sglang/bin/python"
_NGINX_SETTINGS = """
daemon off; master_process off; pid nginx.pid; error_log stderr; user {user};
events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_requests 1000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  upstream pod {{ server {backend}; keepalive 64; keepalive_requests 1000000; }}
  server {{
    listen 127.0.0.1:{port} backlog=2048;
    location / {{
      proxy_pass http://pod; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_buffering off;
    }}
  }}
}}
"""


class Server(NamedTuple):
    pid: int
    port: int


Running = AbstractAsyncContextManager[Server]


@asynccontextmanager
async def _running(
    port: int, *command: object, env: Mapping[str, str] | None = None
) -> AsyncIterator[Server]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with TemporaryDirectory() as folder:
        child = Child([str(each) for each in command], Path(folder, "log"), env=env)
        try:
            while can_bind(port):
                if not child.running:
                    raise RuntimeError(f"{command[0]} did not start: {child.output()}")
                await asyncio.sleep(0.1)
            yield Server(child.pid, port)
        finally:
            child.kill()


def _module(name: str, port: int, *arguments: object) -> Running:
    return _running(port, sys.executable, "-m", f"benchmarks.{name}", *arguments)


def engines(ports: Sequence[int]) -> Running:
    return _module("engine", ports[-1], *ports)


def fixed_router(affinity: str, pods: Sequence[int]) -> Running:
    return _module("fixed_router", port := free_port(), port, affinity, *pods)


def bare_proxy(backend: str) -> Running:
    return _module("bare_proxy", port := free_port(), port, f"http://{backend}")


@asynccontextmanager
async def nginx(backend: str) -> AsyncIterator[Server]:
    await asyncio.to_thread(tools.fetch, NGINX)
    program, port = NGINX.prefix / "sbin" / "nginx", free_port()
    with TemporaryDirectory() as folder:
        settings = Path(folder, "nginx.conf")
        # Started by root, it would look for a group that Debian doesn't have.
        user = f"{pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name}"
        settings.write_text(_NGINX_SETTINGS.format(backend=backend, port=port, user=user))
        async with _running(port, program, "-e", "stderr", "-p", folder, "-c", settings) as server:
            yield server


def sglang_router(pods: Sequence[int]) -> Running:
    """With its defaults. It would look for a tokenizer on a hub, which is a stand-in here."""
    if not _SGLANG.exists():
        raise RuntimeError("run `make sglang` first")
    port, urls = free_port(), [f"http://127.0.0.1:{each}" for each in pods]
    return _running(
        port,
        *(_SGLANG, "-m", "sglang_router.launch_router", "--policy=cache_aware", "--log-level=warn"),
        *("--host=127.0.0.1", f"--port={port}", "--worker-urls", *urls),
        *("--prometheus-host=127.0.0.1", f"--prometheus-port={free_port()}"),
        env={"HF_HUB_OFFLINE": "1", "HF_ENDPOINT": urls[0], "HTTPS_PROXY": urls[0]},
    )
