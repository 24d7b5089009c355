"""A LeaderWorkerSet as the PodCliqueSet that runs it, and the way back.

The set has one replica with one scaling group. Its replica g is LeaderWorkerSet's group g.
"""

import re
from collections.abc import Mapping

import msgspec
from msgspec.structs import asdict, replace

from controller.api import labels
from controller.api.grove.podcliqueset import PodCliqueSet, SetSpec
from controller.api.grove.revision import PodTemplate, Revision, without_nulls
from controller.api.grove.template import (
    CliqueSpec,
    CliqueTemplate,
    GroupTemplate,
    RestartPolicy,
    Template,
)
from controller.api.lws import identity
from controller.api.lws.identity import GROUP, LEADER, WORKER, Identity, identity_in
from controller.api.lws.leaderworkerset import (
    LEADER_WORKER_SET,
    ClaimTemplate,
    LeaderWorkerSet,
    LeaderWorkerSetSpec,
    PodTemplateSpec,
)
from controller.api.lws.validation import TEMPLATE
from controller.api.rolling_update import SetRollingUpdate
from controller.kube.objects import Json, ObjectMeta, OwnerReference

# LeaderWorkerSet has no gang termination: under `None`, only the pod that failed returns.
_NEVER = "876000h"
_CLIQUE_PATH = re.compile(
    r"spec\.template\.cliques\[([01])\](\.spec\.podSpec|(?=\.(labels|annot)))?"
)


def set_for(written: LeaderWorkerSet) -> PodCliqueSet:
    """With no status. `written` has passed `problems`."""
    spec, template = written.spec, written.spec.leader_worker_template
    shared, workers = _identity_of(written), template.size - 1
    waits = (LEADER,) if spec.startup_policy == "LeaderReady" else ()
    leader = _clique(LEADER, template.leader_template or template.worker_template, shared, 1, ())
    group = GroupTemplate(
        GROUP,
        (LEADER, WORKER),
        replicas=spec.replicas,
        restart_policy=_restart_policy(written),
        rolling_update=SetRollingUpdate(
            **asdict(spec.rollout_strategy.rolling_update_configuration)
        ),
    )
    return PodCliqueSet(
        metadata_for(written),
        SetSpec(
            Template(
                (leader, _clique(WORKER, template.worker_template, shared, workers, waits)),
                (group,),
                clique_startup_type="CliqueStartupTypeExplicit",
                termination_delay=_NEVER,
            ),
            replicas=1,
        ),
    )


def metadata_for(written: LeaderWorkerSet) -> ObjectMeta:
    """The set gets the annotations that steer it, and the keys that a gang scheduler may read."""
    metadata, kind = written.metadata, LEADER_WORKER_SET
    return ObjectMeta(
        identity.set_name(metadata.name),
        metadata.namespace,
        labels=_passed_down(metadata.labels)
        | {labels.MANAGED_BY: labels.MANAGER, identity.NAME: metadata.name},
        annotations=_passed_down(metadata.annotations)
        | {key: text for key, text in metadata.annotations.items() if key in labels.STEERING},
        owner_references=(
            OwnerReference(kind.api_version, kind.kind, metadata.name, metadata.uid, True),
        ),
    )


def as_written(revision: Revision) -> Json:
    """The fields of a LeaderWorkerSet that this revision of its set stands for."""
    annotations = {key: value for key, value in annotations_on(revision).items() if value}
    return spec_on(revision, {"leaderWorkerTemplate": {}}) | {"annotations": annotations}


def annotations_on(revision: Revision) -> dict[str, str]:
    """The annotations that are part of a revision. An empty value stands for none."""
    assert revision.identity is not None
    return {
        identity.EXCLUSIVE_TOPOLOGY: revision.identity.exclusive_topology,
        identity.SUBGROUP_EXCLUSIVE_TOPOLOGY: revision.identity.subgroup_exclusive_topology,
    }


def settings_of(spec: LeaderWorkerSetSpec) -> Json:
    """The other fields, whose change restarts nothing."""
    template = spec.leader_worker_template
    return {
        "replicas": spec.replicas,
        "startupPolicy": spec.startup_policy,
        "rolloutStrategy": {
            "rollingUpdateConfiguration": spec.rollout_strategy.rolling_update_configuration
        },
        "leaderWorkerTemplate": {
            "restartPolicy": template.restart_policy,
            "persistentVolumeClaimRetentionPolicy": (
                template.persistent_volume_claim_retention_policy
            ),
        },
    }


def spec_on(revision: Revision, spec: Json) -> Json:
    """A LeaderWorkerSet's spec, as JSON, put back on one of its set's revisions."""
    shared = identity_in(revision.data.cliques[LEADER].annotations)
    assert shared is not None
    leader, worker = (
        _pod_template(revision.data.cliques[each], shared) for each in (LEADER, WORKER)
    )
    subgroups = {
        "subGroupSize": shared.sub_group_size,
        "subGroupPolicyType": "LeaderExcluded" if shared.leader_excluded else "LeaderWorker",
    }
    template = spec["leaderWorkerTemplate"] | {
        "size": shared.size,
        "leaderTemplate": None if leader == worker else leader,
        "workerTemplate": worker,
        "subGroupPolicy": subgroups if shared.sub_group_size else None,
        "volumeClaimTemplates": list(shared.volume_claim_templates) or None,
    }
    network = {"subdomainPolicy": "UniquePerReplica" if shared.unique_subdomain else "Shared"}
    return spec | {"leaderWorkerTemplate": without_nulls(template), "networkConfig": network}


def in_own_terms(text: str, written: LeaderWorkerSet) -> str:
    """Rewrites the paths of the set's fields to those that the user wrote."""
    has_leader = written.spec.leader_worker_template.leader_template is not None

    def path(found: re.Match[str]) -> str:
        role = LEADER if has_leader and found[1] == "0" else WORKER
        return f"{TEMPLATE}.{role}Template" + (
            ".spec" if found[2] else ".metadata" * bool(found[3])
        )

    return _CLIQUE_PATH.sub(path, text)


def _passed_down(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if labels.passes_to_children(key)}


def _restart_policy(written: LeaderWorkerSet) -> RestartPolicy:
    policy = written.spec.leader_worker_template.restart_policy
    if policy == "None" or policy == "Default":
        return "None"
    after_start = identity.RECREATE_AFTER_START in written.metadata.annotations
    return "RecreateGroupAfterStart" if after_start else policy


def _identity_of(written: LeaderWorkerSet) -> Identity:
    template = written.spec.leader_worker_template
    subgroups = template.sub_group_policy
    return Identity(
        written.metadata.name,
        template.size,
        subgroups.sub_group_size if subgroups else 0,
        subgroups is not None and subgroups.sub_group_policy_type == "LeaderExcluded",
        written.spec.network_config.subdomain_policy == "UniquePerReplica",
        tuple(map(_claim_template, template.volume_claim_templates)),
        written.metadata.annotations.get(identity.EXCLUSIVE_TOPOLOGY, ""),
        written.metadata.annotations.get(identity.SUBGROUP_EXCLUSIVE_TOPOLOGY, ""),
    )


def _claim_template(template: ClaimTemplate) -> Json:
    metadata = replace(template.metadata, namespace="", creation_timestamp=None)
    return {"metadata": msgspec.to_builtins(metadata), "spec": without_nulls(template.spec)}


def _clique(
    name: str, template: PodTemplateSpec, shared: Identity, count: int, waits: tuple[str, ...]
) -> CliqueTemplate:
    """A claim's volume names its template here. Each pod adds its own name to that."""
    pod_spec = without_nulls(template.spec)
    claimed = [each["metadata"]["name"] for each in shared.volume_claim_templates]
    if claimed and isinstance(volumes := pod_spec.get("volumes", []), list):
        pod_spec["volumes"] = _other_volumes(volumes, claimed) + [
            {"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claimed
        ]
    return CliqueTemplate(
        name,
        CliqueSpec(pod_spec, name, count, count or None, waits),
        template.metadata.labels,
        template.metadata.annotations | {labels.LEADER_WORKER_SET: shared.encoded},
    )


def _other_volumes(volumes: list[Json], claimed: list[str]) -> list[Json]:
    return [
        each for each in volumes if not (isinstance(each, dict) and each.get("name") in claimed)
    ]


def _pod_template(template: PodTemplate, shared: Identity) -> Json:
    pod_spec = dict(template.pod_spec)
    if claimed := [each["metadata"]["name"] for each in shared.volume_claim_templates]:
        pod_spec["volumes"] = _other_volumes(pod_spec["volumes"], claimed) or None
    annotations = dict(template.annotations)
    del annotations[labels.LEADER_WORKER_SET]
    metadata = {"labels": template.labels or None, "annotations": annotations or None}
    return {"metadata": metadata, "spec": pod_spec}
