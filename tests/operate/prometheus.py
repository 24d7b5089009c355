"""A real Prometheus and promtool. Debian's `prometheus` package has both."""

import json
import os
import shutil
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress

import pytest
import yaml

from controller.local.addresses import free_port
from controller.local.children import Child
from controller.local.control_plane import SYSTEM_NAMESPACE
from tests.operate import shipped

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def find(program):
    if path := shutil.which(program, path=os.environ.get("TIDEGATE_PROMETHEUS_BIN")):
        return path
    missing = f"{program} is not in $TIDEGATE_PROMETHEUS_BIN or, with that unset, on PATH"
    return pytest.fail(missing) if os.environ.get("CI") == "true" else pytest.skip(missing)


def promtool(*arguments, stdin="", cwd=None):
    command = [find("promtool"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    """Has the shipped rules as they are, and labels its targets as the shipped PodMonitor does."""

    def __init__(self, folder):
        self._program, self._folder = find("prometheus"), folder
        self._address = f"127.0.0.1:{free_port()}"
        self._child = None
        self.url = f"http://{self._address}"

    def start(self, programs):
        [endpoint] = shipped.pod_monitor()["spec"]["podMetricsEndpoints"]
        targets = [
            {
                "targets": [each.admin_address],
                "labels": {"job": f"tidegate-{each.command}", "namespace": SYSTEM_NAMESPACE},
            }
            for each in programs
        ]
        job = {"job_name": "pods", "honor_labels": endpoint["honorLabels"]}
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [job | {"static_configs": targets}],
        }
        (self._folder / "rules.yaml").write_text(yaml.safe_dump(shipped.rule_file()))
        (self._folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data"]
        command = [self._program, *flags, f"--web.listen-address={self._address}"]
        self._child = Child(command, self._folder / "prometheus.log", cwd=self._folder)
        deadline = time.monotonic() + 60
        while self._child.running and time.monotonic() < deadline:
            with suppress(OSError), _DIRECT.open(f"http://{self._address}/-/ready"):
                return
            time.sleep(0.1)
        raise AssertionError(f"Prometheus did not start:\n{self._child.output()}")

    def stop(self):
        if self._child:
            self._child.kill()

    def api(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        try:
            with _DIRECT.open(url, timeout=30) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise ValueError(f"{parameters}: {error.read().decode()}") from None

    def query(self, query):
        return self.api("query", query=query)["result"]

    def history(self, query, start, end):
        """Every value that is a number, of any series, at any second."""
        found = self.api("query_range", query=query, start=start, end=end, step=1)["result"]
        return [float(value) for each in found for _, value in each["values"] if value != "NaN"]

    def firing(self, alert, name):
        for each in self.api("alerts")["alerts"]:
            labels = each["labels"]
            if (each["state"], labels["alertname"], labels.get("name")) == ("firing", alert, name):
                return each
        return None
