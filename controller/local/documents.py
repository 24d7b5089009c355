"""Kinds that are decoded as plain JSON."""

from controller.kube.client import Document, decode_bare, untyped
from controller.kube.objects import Resource


def document_resource(
    api_version: str, kind: str, plural: str = "", *, namespaced: bool = True
) -> Resource[Document]:
    plural = plural or f"{kind.lower()}s"
    return untyped(Resource(api_version, kind, plural, decode_bare, namespaced))


POD = document_resource("v1", "Pod")
NODE = document_resource("v1", "Node", namespaced=False)
SECRET = document_resource("v1", "Secret")
CONFIG_MAP = document_resource("v1", "ConfigMap")
CLAIM = document_resource("v1", "PersistentVolumeClaim")
VOLUME = document_resource("v1", "PersistentVolume", namespaced=False)
RESOURCE_SLICE = document_resource("resource.k8s.io/v1", "ResourceSlice", namespaced=False)
DEVICE_CLASS = document_resource(
    "resource.k8s.io/v1", "DeviceClass", "deviceclasses", namespaced=False
)
EVENT = document_resource("v1", "Event")
STORES = {"secret": SECRET, "configMap": CONFIG_MAP}  # by their field in a volume
