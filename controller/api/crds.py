"""The CRD files, as generated from the types."""

import yaml

from controller.api.grove import podclique, podcliqueset, podgang, scalinggroup
from controller.api.kfservice import service as kfservice

CRDS = (podcliqueset.CRD, podclique.CRD, scalinggroup.CRD, podgang.CRD, kfservice.CRD)
_HEADER = "# Generated from controller/api by `make crds`. Do not edit.\n"


def crd_files() -> dict[str, str]:
    """File name to content, for the whole of manifests/crds."""
    documents = {f"{crd.name}.yaml": crd.manifest() for crd in CRDS}
    documents["kustomization.yaml"] = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": sorted(documents),
    }
    return {
        name: _HEADER + yaml.safe_dump(document, sort_keys=False, width=100, allow_unicode=True)
        for name, document in documents.items()
    }
