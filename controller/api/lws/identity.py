"""What makes a set's pods those of a LeaderWorkerSet. The names here are LeaderWorkerSet's own."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

import msgspec

from controller.api import labels
from controller.api.grove.template import DNS_LABEL
from controller.api.hashing import content_hash
from controller.api.limits import MAX_NAME_PARTS
from controller.kube.objects import Json, Model, ObjectMeta

_PREFIX = "leaderworkerset.sigs.k8s.io/"
# Labels.
NAME = _PREFIX + "name"
GROUP_INDEX = _PREFIX + "group-index"
WORKER_INDEX = _PREFIX + "worker-index"
GROUP_KEY = _PREFIX + "group-key"
REVISION = _PREFIX + "template-revision-hash"
SUBGROUP_INDEX = _PREFIX + "subgroup-index"
SUBGROUP_KEY = _PREFIX + "subgroup-key"
# Those that a StatefulSet gives. Users' Services and `fieldRef`s rely on them.
POD_NAME = "statefulset.kubernetes.io/pod-name"
ORDINAL = "apps.kubernetes.io/pod-index"
# Annotations.
SIZE = _PREFIX + "size"
LEADER_NAME = _PREFIX + "leader-name"
LEADER_REQUESTS_TPUS = _PREFIX + "leader-requests-tpus"
SUBGROUP_SIZE = _PREFIX + "subgroup-size"
SUBGROUP_POLICY = _PREFIX + "subgroup-policy-type"
SUBDOMAIN_POLICY = _PREFIX + "subdomainPolicy"
EXCLUSIVE_TOPOLOGY = _PREFIX + "exclusive-topology"
SUBGROUP_EXCLUSIVE_TOPOLOGY = _PREFIX + "subgroup-exclusive-topology"
RECREATE_AFTER_START = _PREFIX + "experimental-recreate-group-after-start"

# The parts of the set that runs it.
GROUP, LEADER, WORKER = "group", "leader", "worker"
_LONGEST_SET_NAME = MAX_NAME_PARTS - len(GROUP + LEADER)
_HASH_LENGTH = 5


class Identity(Model, frozen=True):
    """All of a LeaderWorkerSet's revision but its two pod templates. Both of those carry it."""

    name: Annotated[str, msgspec.Meta(pattern=DNS_LABEL)]
    size: Annotated[int, msgspec.Meta(ge=1)]
    sub_group_size: Annotated[int, msgspec.Meta(ge=0)] = 0
    leader_excluded: bool = False
    unique_subdomain: bool = False
    volume_claim_templates: tuple[Json, ...] = ()
    exclusive_topology: str = ""  # a node label
    subgroup_exclusive_topology: str = ""

    @property
    def is_exclusive(self) -> bool:
        return bool(self.exclusive_topology or self.subgroup_exclusive_topology)

    @property
    def encoded(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()


def identity_in(annotations: Mapping[str, str]) -> Identity | None:
    """Of a pod or its template. None unless it is a LeaderWorkerSet's."""
    text = annotations.get(labels.LEADER_WORKER_SET)
    return _decode(text) if text else None


@lru_cache(maxsize=1024)
def _decode(text: str) -> Identity | None:
    try:
        return msgspec.json.decode(text, type=Identity)
    except msgspec.DecodeError:
        return None


def set_name(name: str) -> str:
    """The name of the PodCliqueSet that runs this LeaderWorkerSet."""
    if len(name) <= _LONGEST_SET_NAME:
        return name
    return f"{name[: _LONGEST_SET_NAME - _HASH_LENGTH - 1]}-{content_hash(name, _HASH_LENGTH)}"


def set_of_pod(pod: ObjectMeta) -> str:
    """By its labels. A LeaderWorkerSet's pods may have a `part-of` of their user's."""
    name = pod.labels.get(NAME) if labels.LEADER_WORKER_SET in pod.annotations else None
    return set_name(name) if name else pod.labels.get(labels.PART_OF, "")
