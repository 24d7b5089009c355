"""A Hugging Face Hub on loopback, with one repository whose files are all stored in Xet."""

import json
import os
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40
CHUNK = bytes(range(256)) * 256
# A header (version, stored length, no compression, length), and then the bytes.
_STORED_CHUNK = (b"\0" + len(CHUNK).to_bytes(3, "little")) * 2 + CHUNK


class _Routes(BaseHTTPRequestHandler):
    """Each file is `blocks` blocks of `chunks` chunks. Its hash is its position in `names`."""

    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        if "/xet-read-token/" in path:
            token = {"casUrl": hub.url, "accessToken": "token", "exp": 2**32}
            headers = {"Cas-Url": hub.url, "Access-Token": "token", "Token-Expiration": 2**32}
            self._send(token, **{f"X-Xet-{name}": value for name, value in headers.items()})
        elif "/tree/" in path:
            self._send([self._entry(name) for name in hub.names])
        elif path.startswith("/api/models/"):
            self._send({"id": "owner/model", "sha": COMMIT})
        elif path.startswith("/v1/reconstructions/"):
            self._reconstruction(path[-4:])
        elif path.startswith("/blocks/"):
            first, last = self._range()
            self._send(memoryview(hub.block)[first : last + 1], 206)
        else:
            self._send(b"", 404)

    def do_HEAD(self):
        entry = self._entry(self.path.partition(f"/{COMMIT}/")[2])
        headers = {
            "X-Repo-Commit": COMMIT,
            "X-Linked-Etag": entry["lfs"]["oid"],
            "X-Linked-Size": entry["size"],
            "X-Xet-Hash": entry["xetHash"],
            "X-Xet-Refresh-Route": f"{self.server.url}/api/models/o/m/xet-read-token/{COMMIT}",
        }
        self._send(b"", **headers)

    def _entry(self, name):
        hub = self.server
        digest, size = f"{hub.names.index(name) + 1:064x}", hub.blocks * hub.chunks * len(CHUNK)
        lfs = {"oid": digest, "size": size, "pointerSize": 130}
        entry = {"type": "file", "path": name, "oid": digest[-40:], "size": size}
        return entry | {"lfs": lfs, "xetHash": digest}

    def _range(self):
        found = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        return (int(found[1]), int(found[2])) if found else (0, 2**62)

    def _reconstruction(self, file):
        hub, (first, last) = self.server, self._range()
        size = hub.chunks * len(CHUNK)
        blocks = [
            f"{file}{n:060x}" for n in range(first // size, min(hub.blocks, last // size + 1))
        ]
        if not blocks:
            return self._send(b"", 416)
        whole = {"range": {"start": 0, "end": hub.chunks}}
        stored = whole | {"url_range": {"start": 0, "end": len(hub.block) - 1}}
        plan = {
            "offset_into_first_range": first % size,
            "terms": [whole | {"hash": each, "unpacked_length": size} for each in blocks],
            "fetch_info": {each: [stored | {"url": f"{hub.url}/blocks/{each}"}] for each in blocks},
        }
        return self._send(plan)

    def _send(self, body, status=200, **headers):
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def xet_hub(names, blocks=2, chunks=2):
    """Yields the environment of a client that uses it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Routes) as hub:
        hub.names, hub.blocks, hub.chunks = names, blocks, chunks
        hub.block, hub.url = _STORED_CHUNK * chunks, f"http://127.0.0.1:{hub.server_port}"
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        try:
            kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
            yield kept | {"HF_ENDPOINT": hub.url, "HF_HUB_DISABLE_TELEMETRY": "1"}
        finally:
            hub.shutdown()
