"""A namespace's objects in a form that two runs of one scenario share."""

import re

from tests.harness.objects import name

KINDS = (
    "kfservice",
    "pcs",
    "pcsg",
    "pclq",
    "podgang",
    "service",
    "pdb",
    "controllerrevision",
    "pod",
)

# Chosen by the API server, the scheduler or chance, or a count of how many writes it took.
_INCIDENTAL = {
    *("uid", "resourceVersion", "generation", "observedGeneration", "nodeName"),
    *("tidegate.io/epoch", "tidegate.io/attempt", "tidegate.io/placed", "healthyEpoch"),
    *("tidegate.io/released-at", "tidegate.io/roster", "tidegate.io/prefers"),
    *("stamp", "pod", "node"),
}
_KEYED_BY = {"conditions": "type", "env": "name"}
_INCIDENTAL_TEXT = re.compile(
    r"\d{4}-\d\d-\d\dT[\d:.]+Z|kube-api-access-\w{5}|\b\w{5} on node [\w-]+"
)


def state_of(world, namespace):
    """Flat, by path. A pod goes by its hostname, so a duplicate shows as a path of its own."""
    words = {namespace: "NAMESPACE"}
    for pod in world.list("pod", namespace=namespace):
        hostname = pod["spec"]["hostname"]
        words[name(pod)] = name(pod) if hostname in words.values() else hostname
    pattern = re.compile("|".join(map(re.escape, sorted(words, key=len, reverse=True))))

    def general(value):
        if not isinstance(value, str):
            return value
        return pattern.sub(lambda match: words[match[0]], _INCIDENTAL_TEXT.sub("*", value))

    state = {}
    for kind in KINDS:
        for obj in world.list(kind, namespace=namespace):
            if kind == "pod":
                ready = [c["status"] for c in obj["status"].get("conditions", ()) if _is_ready(c)]
                obj = obj | {"status": {"ready": ready}}
            elif kind == "pdb":
                obj = obj | {"status": {}}  # the disruption controller's
            state.update(_flatten(f"{kind}/{general(name(obj))}", obj, general))
    return state


def _is_ready(condition):
    return condition["type"] == "Ready"


def _flatten(path, node, general):
    if isinstance(node, dict):
        for key, value in node.items():
            if key not in _INCIDENTAL:
                yield from _flatten(f"{path}.{key}", value, general)
    elif isinstance(node, list):
        if path.endswith(".podReferences"):
            node = sorted(node, key=lambda each: general(each["name"]))
        elif path.endswith("nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution"):
            node = [each for each in node if each["weight"] > 1]  # not its predecessor's node
        for position, value in enumerate(node):
            field = _KEYED_BY.get(path.rpartition(".")[2])
            key = value[field] if field else position
            yield from _flatten(f"{path}[{key}]", value, general)
    else:
        yield path, general(node)


def differences(expected, found):
    return [
        f"{path}: expected {expected.get(path)!r}, found {found.get(path)!r}"
        for path in sorted(expected.keys() | found.keys())
        if expected.get(path) != found.get(path)
    ]
