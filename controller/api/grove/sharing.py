"""Devices that pods share through ResourceClaims, and the objects that give them."""

from typing import Annotated, Literal

import msgspec

from controller.api.limits import MAX_CLIQUES
from controller.api.schema import doc
from controller.kube.objects import Bare, Json, Model, ObjectMeta, Resource

MOST_SHARED = 16  # entries of one list
_Names = Annotated[tuple[str, ...], doc(maxItems=MAX_CLIQUES)]
_NAME = doc(pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", maxLength=63)


class ClaimKeys(Model, frozen=True):
    """What each claim gets."""

    labels: Annotated[dict[str, str], doc("For the claims.")] = {}
    annotations: Annotated[dict[str, str], doc("For the claims.")] = {}


class ClaimTemplateSpec(Model, frozen=True):
    """A resource.k8s.io/v1 ResourceClaimTemplateSpec."""

    spec: Annotated[Json, doc("A ResourceClaimSpec.")]
    metadata: ClaimKeys = ClaimKeys()


class NamedClaimTemplate(Model, frozen=True):
    """A template that `resourceSharing` can name."""

    name: Annotated[str, _NAME, doc("Part of its claims' names.")]
    template_spec: ClaimTemplateSpec


class GroupFilter(Model, frozen=True):
    """Which cliques get the claim."""

    child_clique_names: Annotated[_Names, doc("These cliques do.")] = ()


class SetFilter(GroupFilter, frozen=True):
    """Which cliques get the claim."""

    child_scaling_group_names: Annotated[_Names, doc("So do the members of these groups.")] = ()


class Sharing(Model, frozen=True):
    """A ResourceClaim that pods share. It can't be changed after creation."""

    name: Annotated[
        str, _NAME, doc("One of the set's resourceClaimTemplates, or else a ResourceClaimTemplate.")
    ]
    scope: Annotated[
        Literal["AllReplicas", "PerReplica"], doc("One claim for all replicas, or one for each.")
    ]
    namespace: Annotated[str, _NAME, doc("The ResourceClaimTemplate's. The set's by default.")] = ""


class GroupSharing(Sharing, frozen=True):
    """A ResourceClaim that pods share. It can't be changed after creation."""

    filter: GroupFilter | None = None


class SetSharing(Sharing, frozen=True):
    """A ResourceClaim that pods share. It can't be changed after creation."""

    filter: SetFilter | None = None


SHARING_LIST = doc("Claims for its pods.", keyed_by="name", maxItems=MOST_SHARED)


class ResourceClaimTemplate(Model, frozen=True):
    metadata: ObjectMeta
    spec: ClaimTemplateSpec


_decode_bare = msgspec.json.Decoder(Bare).decode
RESOURCE_CLAIM = Resource("resource.k8s.io/v1", "ResourceClaim", "resourceclaims", _decode_bare)
RESOURCE_CLAIM_TEMPLATE = Resource(
    "resource.k8s.io/v1",
    "ResourceClaimTemplate",
    "resourceclaimtemplates",
    msgspec.json.Decoder(ResourceClaimTemplate).decode,
)
COMPUTE_DOMAIN = Resource(
    "resource.nvidia.com/v1beta1", "ComputeDomain", "computedomains", _decode_bare
)
