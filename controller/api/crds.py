"""The CRD files, as generated from the types."""

import yaml

from controller.api import labels
from controller.api.grove import podclique, podcliqueset, podgang, scalinggroup, topology
from controller.api.kfservice import service as kfservice
from controller.api.kserve import runtime
from controller.api.kserve import service as inferenceservice
from controller.api.lws import leaderworkerset
from controller.api.schema import Crd
from controller.kube.objects import ObjectMeta

CRDS = (podcliqueset.CRD, podclique.CRD, scalinggroup.CRD, podgang.CRD, topology.CRD, kfservice.CRD)
OPTIONAL_CRDS = (leaderworkerset.CRD, inferenceservice.CRD)
# These are only read, and only for an optional kind that is served.
COMPANION_CRDS = (runtime.CRD, runtime.CLUSTER_CRD)
_HEADER = "# Generated from controller/api by `make crds`. Do not edit.\n"


def crd_files() -> dict[str, str]:
    """Their contents, by path below `manifests`."""
    documents = {
        f"{crd.optional_in or 'crds'}/{crd.name}.yaml": crd.manifest()
        for crd in (*CRDS, *OPTIONAL_CRDS, *COMPANION_CRDS)
    }
    documents["crds/kustomization.yaml"] = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": sorted(f"{crd.name}.yaml" for crd in CRDS),
    }
    return {
        name: _HEADER + yaml.safe_dump(document, sort_keys=False, width=100, allow_unicode=True)
        for name, document in documents.items()
    }


def is_served(definition: ObjectMeta | None) -> bool:
    """Whether this CRD of an optional kind is Tidegate's, and not another operator's."""
    keys = definition.labels if definition else {}
    manager = keys.get(labels.MANAGED_BY)
    return manager == labels.MANAGER or (manager == "Helm" and keys.get(labels.SERVED) == "true")


def how_to_enable(crd: Crd) -> str:
    return (
        f"Tidegate does not serve {crd.resource.kind} in this cluster; with any other operator of "
        "that kind stopped, enable it with "
        f"`kubectl apply --server-side --force-conflicts -k manifests/{crd.optional_in}`"
    )
