"""Readers for Kubernetes objects held as dicts. All accept `{}`, a missing object."""


def name(obj):
    return obj.get("metadata", {}).get("name", "")


def label(obj, key):
    return obj.get("metadata", {}).get("labels", {}).get(key)


def annotation(obj, key):
    return obj.get("metadata", {}).get("annotations", {}).get(key)


def uids(objects):
    return {obj["metadata"]["uid"] for obj in objects}


def is_terminating(obj):
    return "deletionTimestamp" in obj.get("metadata", {})


def condition(obj, type):
    conditions = obj.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == type), {})


def is_true(obj, type):
    return condition(obj, type).get("status") == "True"


def is_ready(obj):
    """Ready, and for a resource with a spec to follow, said of its current generation."""
    if not is_true(obj, "Ready"):
        return False
    if obj["kind"] in ("Pod", "Node"):
        return not is_terminating(obj)
    generation = obj["metadata"].get("generation")
    return obj["status"].get("observedGeneration", generation) == generation


def ready_pods(pods):
    return [pod for pod in pods if is_ready(pod)]


def images(pods):
    return {container["image"] for pod in pods for container in pod["spec"]["containers"]}
