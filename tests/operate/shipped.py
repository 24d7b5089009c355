"""Reads the files that users install."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
MANIFESTS = ROOT / "manifests"


def rule_file():
    """The PrometheusRule's spec, which is also a plain Prometheus rule file."""
    return yaml.safe_load((MANIFESTS / "components/alerts/rules.yaml").read_text())["spec"]


def alerts():
    return {rule["alert"]: rule for group in rule_file()["groups"] for rule in group["rules"]}


def pod_monitor():
    return yaml.safe_load((MANIFESTS / "components/pod-monitor/pod-monitor.yaml").read_text())


def dashboards():
    paths = sorted((ROOT / "dashboards").glob("*.json"))
    return {path.name: json.loads(path.read_text()) for path in paths}


def document(name):
    return (ROOT / "docs" / name).read_text()
