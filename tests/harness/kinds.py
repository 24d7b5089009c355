"""Finds a kind by any of the names that kubectl accepts."""

import asyncio
import time

from controller.local.documents import NODE, POD, document_resource

GROVE = "grove.io/v1alpha1"
SET = document_resource(GROVE, "PodCliqueSet")
CLIQUE = document_resource(GROVE, "PodClique")
GROUP = document_resource(GROVE, "PodCliqueScalingGroup")
EVENT = document_resource("v1", "Event")
NAMESPACE = document_resource("v1", "Namespace", namespaced=False)
SERVICE_ACCOUNT = document_resource("v1", "ServiceAccount")
LEASE = document_resource("coordination.k8s.io/v1", "Lease")

# What every world watches, with short names. Children come first, the order of cleaning up.
WATCHED = {
    POD: "po",
    document_resource("v1", "Service"): "svc",
    document_resource("autoscaling/v2", "HorizontalPodAutoscaler"): "hpa",
    document_resource("policy/v1", "PodDisruptionBudget"): "pdb",
    document_resource("apps/v1", "ControllerRevision"): "",
    document_resource("scheduler.grove.io/v1alpha1", "PodGang"): "pg",
    CLIQUE: "pclq",
    GROUP: "pcsg",
    SET: "pcs",
    document_resource("serving.kubeflow.org/v1alpha1", "KFService"): "kfs",
    NODE: "no",
    EVENT: "ev",
}

_known = {}


def _learn(resource, short_names):
    names = [resource.kind.lower(), resource.plural, *short_names]
    for name in filter(None, names):
        _known.setdefault(name, resource)
        _known[f"{name}.{resource.group}"] = resource


for _resource, _short in WATCHED.items():
    _learn(_resource, [_short])


def known(kind):
    return _known.get(kind.lower())


async def find(plane, kind):
    """Asks the API server about a name it hasn't met, and allows a new CRD a moment to appear."""
    deadline = time.monotonic() + 5
    while not known(kind):
        if time.monotonic() > deadline:
            raise LookupError(f"the API server serves no kind called {kind!r}")
        table = await asyncio.to_thread(plane.kubectl, "api-resources", "--no-headers")
        for plural, *short, api_version, namespaced, name in map(str.split, table.splitlines()):
            resource = document_resource(api_version, name, plural, namespaced=namespaced == "true")
            _learn(resource, ",".join(short).split(","))
    return known(kind)


async def of(plane, obj):
    """The object's kind, at the version that the object names."""
    api_version, kind = obj["apiVersion"], obj["kind"]
    found = await find(plane, f"{kind}.{api_version.rpartition('/')[0]}")
    return document_resource(api_version, kind, found.plural, namespaced=found.namespaced)
