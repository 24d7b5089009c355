import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def cloud_env(monkeypatch, tmp_path):
    """Hides the developer's own cloud settings, and returns a function that sets a test's."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS", "S3_", "AZURE_", "GOOGLE_", "TIDEGATE_WORKLOAD")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_variables


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        path = self.path.partition("?")[0]
        status, headers, body = self.server.pages.get(path, (404, {}, b""))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    """A web server on loopback. `pages` maps a path to (status, headers, body)."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.pages, server.requests = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
