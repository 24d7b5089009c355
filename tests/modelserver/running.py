"""`tidegate serve` as a real process."""

import http.client
import json
import os
import re
import subprocess
import time
from contextlib import closing, contextmanager, suppress

from controller.local.addresses import free_port
from controller.local.children import TIDEGATE, Child

V1 = "/v1/models/iris:predict"
V2 = "/v2/models/iris/infer"
# TensorFlow prints these as it is imported, whatever its log level.
TENSORFLOW_NOTICE = re.compile(r"before absl::InitializeLog|^I0000 ")


def until(predicate, timeout=120):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline, f"timed out waiting for {predicate}"
        time.sleep(0.02)


def serve_command(framework, folder, *flags):
    arguments = ["--framework", framework, "--model-name", "iris", "--model-dir", str(folder)]
    return [*TIDEGATE, "serve", *arguments, *flags]


class Server:
    def __init__(self, process, port):
        self.process = process
        self.port = port

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def send(self, method, path, body=None, headers=None):
        """Returns the status and the decoded reply."""
        if isinstance(body, dict | list):
            body = json.dumps(body)
        with closing(self.connect()) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def get(self, path):
        return self.send("GET", path)

    def post(self, path, body):
        status, reply = self.send("POST", path, body)
        assert status == 200, reply
        return reply

    def refusal(self, path, body, status=400, headers=None):
        answer, reply = self.send("POST", path, body, headers)
        assert answer == status, reply
        return reply["error"]

    def status(self, path):
        """None while the port is closed."""
        with suppress(ConnectionError):
            return self.get(path)[0]
        return None

    def wait_for(self, path):
        def answers():
            assert self.process.running, self.process.output()
            return self.status(path) == 200

        until(answers)


@contextmanager
def serving(framework, folder, *flags, env=None, wait_for="/v1/models/iris"):
    port = free_port()
    command = serve_command(framework, folder, "--port", str(port), *flags)
    process = Child(command, folder.parent / f"{port}.log", env=os.environ | (env or {}))
    try:
        server = Server(process, port)
        server.wait_for(wait_for)
        yield server
    finally:
        process.kill()


def failure_line(command, scratch, env=None):
    """Runs a command that must fail with one line, on stderr and in the termination log."""
    log = scratch / "termination-log"
    env = (os.environ if env is None else env) | {"TIDEGATE_TERMINATION_LOG": str(log)}
    result = subprocess.run(command, capture_output=True, text=True, env=env, timeout=120)
    assert result.returncode == 1, result.stderr
    lines = [line for line in result.stderr.splitlines() if not TENSORFLOW_NOTICE.search(line)]
    assert lines == [f"tidegate: {log.read_text().strip()}"], result.stderr
    return lines[0]


def load_failure(framework, folder, *flags):
    return failure_line(serve_command(framework, folder, "--port", "0", *flags), folder.parent)
