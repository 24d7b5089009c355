"""KServe's host names, which an InferenceService's KFServices answer to beside their own."""

from controller.api import labels
from controller.kube.objects import ObjectMeta

KIND = "InferenceService"
_LONGEST_LABEL = 63


def inference_service_of(service: ObjectMeta) -> str:
    """The name of the InferenceService that this KFService is a component of, if any."""
    owner = service.controller
    return owner.name if owner and owner.kind == KIND else ""


def alias_of(service: ObjectMeta) -> str:
    """Its InferenceService's name, if it is the component that takes that one's requests."""
    return inference_service_of(service) if labels.ENTRY in service.annotations else ""


def outer_host(name: str, namespace: str, domain: str) -> str:
    """NAME-NAMESPACE.DOMAIN, or NAME.NAMESPACE.DOMAIN where DNS would not allow that."""
    joint = "-" if len(name) + len(namespace) < _LONGEST_LABEL else "."
    return f"{name}{joint}{namespace}.{domain}".lower()


def outer_hosts(service: ObjectMeta, domain: str) -> tuple[str, ...]:
    names = (alias_of(service), service.name) if inference_service_of(service) else ()
    return tuple(outer_host(name, service.namespace, domain) for name in names if name)
