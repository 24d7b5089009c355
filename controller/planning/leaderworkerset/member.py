"""One pod of a LeaderWorkerSet: its name, labels, annotations and variables."""

import hashlib
from dataclasses import dataclass

from controller.api.grove.revision import Revision
from controller.api.lws import identity
from controller.api.lws.identity import LEADER, Identity
from controller.kube.objects import Json
from controller.planning.leaderworkerset import tpus

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True, slots=True)
class GroupMember:
    revision: Revision
    shared: Identity
    group: int
    rank: int  # 0 is the leader

    @property
    def name(self) -> str:
        return self._name_of(self.rank)

    @property
    def leader(self) -> str:
        return self._name_of(0)

    @property
    def subdomain(self) -> str:
        return self.leader if self.shared.unique_subdomain else self.shared.name

    @property
    def service_selector(self) -> dict[str, str]:
        own = {identity.GROUP_INDEX: str(self.group)} if self.shared.unique_subdomain else {}
        return {identity.NAME: self.shared.name} | own

    def labels(self, namespace: str) -> dict[str, str]:
        keys = {
            identity.NAME: self.shared.name,
            identity.GROUP_INDEX: str(self.group),
            identity.WORKER_INDEX: str(self.rank),
            identity.GROUP_KEY: _key(namespace, self.leader),
            identity.REVISION: self.revision.hash,
            identity.POD_NAME: self.name,
            identity.ORDINAL: str(self.rank or self.group),
        }
        if self.shared.sub_group_size and (self.rank or not self.shared.leader_excluded):
            keys[identity.SUBGROUP_INDEX] = str(self._subgroup)
            keys[identity.SUBGROUP_KEY] = _key(self.leader, str(self._subgroup))
        return keys

    def annotations(self) -> dict[str, str]:
        shared, notes = self.shared, {identity.SIZE: str(self.shared.size)}
        if shared.sub_group_size:
            policy = "LeaderExcluded" if shared.leader_excluded else "LeaderWorker"
            notes[identity.SUBGROUP_SIZE] = str(shared.sub_group_size)
            notes[identity.SUBGROUP_POLICY] = policy
        notes |= {note: key for note, key, _ in self._exclusions if key}
        if self.rank:
            notes[identity.LEADER_NAME] = self.leader
            notes |= {identity.LEADER_REQUESTS_TPUS: "true"} if self._leader_has_tpus else {}
        elif shared.unique_subdomain:
            notes[identity.SUBDOMAIN_POLICY] = "UniquePerReplica"
        return notes

    def variables(self, namespace: str) -> list[Json]:
        return [
            {"name": "LWS_LEADER_ADDRESS", "value": f"{self.leader}.{self.subdomain}.{namespace}"},
            {"name": "LWS_GROUP_SIZE", "value": str(self.shared.size)},
            {"name": "LWS_WORKER_INDEX", "value": str(self.rank)},
        ]

    @property
    def has_own_demand(self) -> bool:
        """Whether `spec` changes where it can run."""
        return self.shared.is_exclusive or bool(self.shared.volume_claim_templates)

    def spec(self, template: Json, namespace: str) -> Json:
        """The template with this pod's DNS name, affinity, claims and TPU variables."""
        spec: Json = template | {"hostname": self.name, "subdomain": self.subdomain}
        keys = self.labels(namespace) if self.shared.is_exclusive else {}
        for _, topology_key, label in self._exclusions:
            if topology_key and label in keys:
                spec["affinity"] = _alone(
                    spec.get("affinity", {}), topology_key, label, keys[label]
                )
        if claimed := {each["metadata"]["name"] for each in self.shared.volume_claim_templates}:
            spec["volumes"] = [
                each | {"persistentVolumeClaim": {"claimName": claim_name(each["name"], self.name)}}
                if each.get("name") in claimed
                else each
                for each in spec["volumes"]
            ]
        return tpus.with_variables(spec, self._slice()) if tpus.are_requested(spec) else spec

    @property
    def _exclusions(self) -> list[tuple[str, str, str]]:
        """Each annotation, the node label in it, and the pod label of those who share a domain."""
        whole, divided = self.shared.exclusive_topology, self.shared.subgroup_exclusive_topology
        return [
            (identity.EXCLUSIVE_TOPOLOGY, whole, identity.GROUP_KEY),
            (identity.SUBGROUP_EXCLUSIVE_TOPOLOGY, divided, identity.SUBGROUP_KEY),
        ]

    def _name_of(self, rank: int) -> str:
        return f"{self.shared.name}-{self.group}" + (f"-{rank}" if rank else "")

    @property
    def _subgroup(self) -> int:
        """Where only the workers divide evenly, the leader is one more in the first."""
        size = self.shared.sub_group_size
        return max(0, self.rank - 1 if self.shared.size % size else self.rank) // size

    @property
    def _leader_has_tpus(self) -> bool:
        return tpus.are_requested(self.revision.data.cliques[LEADER].pod_spec)

    def _slice(self) -> tpus.Slice:
        """The pods with which this one shares its TPUs: its subgroup, or else its group."""
        first, size = int(not self._leader_has_tpus), self.shared.sub_group_size
        ranks, position = range(first, self.shared.size), self.rank - first
        if size:
            start = first + size * (position // size if first else self._subgroup)
            ranks, position = range(start, start + size), position % size
        hosts = [f"{self._name_of(rank)}.{self.subdomain}" for rank in ranks]
        return tpus.Slice(self.leader, hosts, position, one_process=bool(size))


def member_at(revision: Revision, group: int, clique: str, index: int) -> GroupMember | None:
    """None unless the revision is a LeaderWorkerSet's."""
    if revision.identity is None:
        return None
    return GroupMember(revision, revision.identity, group, 0 if clique == LEADER else index + 1)


def claim_name(template: str, pod: str) -> str:
    return f"{template}-{pod}"


def _alone(affinity: Json, topology_key: str, label: str, value: str) -> Json:
    """With pods that have this value of the label, and away from those with any other."""
    own = {"key": label, "operator": "In", "values": [value]}
    others = [{"key": label, "operator": "Exists"}, own | {"operator": "NotIn"}]
    for kind, selector in (("podAffinity", [own]), ("podAntiAffinity", others)):
        written = affinity.get(kind, {})
        term = {"topologyKey": topology_key, "labelSelector": {"matchExpressions": selector}}
        affinity = affinity | {kind: written | {_REQUIRED: [*written.get(_REQUIRED, ()), term]}}
    return affinity


def _key(scope: str, name: str) -> str:
    return hashlib.sha1(f"{scope}/{name}".encode(), usedforsecurity=False).hexdigest()
