"""Text for the person who reads a failed test."""

import inspect
import textwrap

from tests.harness.objects import is_terminating, is_true, label, name

_MOST_LINES = 40


def source_of(predicate):
    try:
        return textwrap.dedent(inspect.getsource(predicate)).strip()
    except (OSError, TypeError):
        return repr(predicate)


def describe(world):
    lines = [f"nodes: {' '.join(map(name, world.list('node')[:_MOST_LINES])) or 'none'}"]
    for kind in ("kfservice", "pcs", "pcsg", "pclq"):
        lines += map(_owner, world.list(kind)[:_MOST_LINES])
    lines += map(_pod, world.pods(terminating=True)[:_MOST_LINES])
    warnings = [event for event in world.list("event") if event.get("type") == "Warning"]
    for event in sorted(warnings, key=lambda each: int(each["metadata"]["resourceVersion"]))[-8:]:
        subject = event["involvedObject"].get("name")
        lines.append(f"event {event.get('reason')} {subject}: {event.get('message')}")
    return "\n".join(lines)


def _owner(obj):
    status = obj.get("status", {})
    counts = " ".join(f"{key}={value}" for key, value in status.items() if isinstance(value, int))
    lines = [f"{obj['kind']} {name(obj)} generation={obj['metadata']['generation']} {counts}"]
    if obj["kind"] in ("KFService", "PodCliqueSet"):
        lines += [
            f"    {each['type']}={each['status']} {each.get('reason')}: {each.get('message', '')}"
            for each in status.get("conditions", ())
        ]
        details = ("update", "stuck", "abort", "backoffs", "lastErrors", "default", "canary")
        lines += [f"    {key}: {status[key]}" for key in details if status.get(key)]
    return "\n".join(lines)


def _pod(pod):
    spec, status = pod["spec"], pod.get("status", {})
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    words = [
        f"Pod {name(pod)}",
        spec.get("hostname"),
        spec["containers"][0]["image"],
        label(pod, "tidegate.io/surge") and "surge",
        spec.get("nodeName") or ("gated" if spec.get("schedulingGates") else "unbound"),
        "ready" if is_true(pod, "Ready") else "unready",
        is_terminating(pod) and "terminating",
        *(each["state"].get("waiting", {}).get("reason") for each in containers),
        *(each["lastState"].get("terminated", {}).get("message") for each in containers),
    ]
    return " ".join(filter(None, words))
