"""Gateway API's kinds and EndpointSlices, cut down to the fields that the controller reads."""

import msgspec

from controller.api.conditions import Condition
from controller.kube.objects import Json, Model, ObjectMeta, Resource

GROUP = "gateway.networking.k8s.io"


class ParentReference(Model, frozen=True):
    name: str = ""
    namespace: str = ""
    kind: str = "Gateway"


class ParentStatus(Model, frozen=True):
    parent_ref: ParentReference = ParentReference()
    conditions: tuple[Condition, ...] = ()


class RouteStatus(Model, frozen=True):
    parents: tuple[ParentStatus, ...] = ()


class HttpRoute(Model, frozen=True):
    metadata: ObjectMeta
    spec: Json = {}
    status: RouteStatus = RouteStatus()

    @property
    def local_backends(self) -> set[str]:
        return {
            backend["name"]
            for rule in self.spec.get("rules", ())
            for backend in rule.get("backendRefs", ())
            if "namespace" not in backend
        }


class ReferenceGrant(Model, frozen=True):
    metadata: ObjectMeta
    spec: Json = {}


class _EndpointConditions(Model, frozen=True):
    ready: bool = True


class _EndpointTarget(Model, frozen=True):
    uid: str = ""


class Endpoint(Model, frozen=True):
    conditions: _EndpointConditions = _EndpointConditions()
    target_ref: _EndpointTarget = _EndpointTarget()


class EndpointSlice(Model, frozen=True):
    metadata: ObjectMeta
    endpoints: tuple[Endpoint, ...] | None = None


HTTP_ROUTE = Resource(
    f"{GROUP}/v1", "HTTPRoute", "httproutes", msgspec.json.Decoder(HttpRoute).decode
)
# Its v1 is served only from Gateway API 1.5 on.
REFERENCE_GRANT = Resource(
    f"{GROUP}/v1beta1",
    "ReferenceGrant",
    "referencegrants",
    msgspec.json.Decoder(ReferenceGrant).decode,
)
ENDPOINT_SLICE = Resource(
    "discovery.k8s.io/v1",
    "EndpointSlice",
    "endpointslices",
    msgspec.json.Decoder(EndpointSlice).decode,
)
