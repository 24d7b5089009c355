"""The checks on a LeaderWorkerSet that neither its CRD nor its set's validation makes."""

from collections import Counter
from collections.abc import Iterator

from controller.api.grove.validation import is_key
from controller.api.limits import MAX_PODS_PER_SET
from controller.api.lws import identity
from controller.api.lws.leaderworkerset import FIXED_ORDINALS, LeaderWorkerSet

TEMPLATE = "spec.leaderWorkerTemplate"
_KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
_LONGEST_HOSTNAME = 63


def problems(written: LeaderWorkerSet) -> Iterator[str]:
    """Each as `path: what is wrong`."""
    metadata, spec = written.metadata, written.spec
    template = spec.leader_worker_template
    if _KUEUE_QUEUE in metadata.labels:
        yield (
            f"metadata.labels[{_KUEUE_QUEUE}]: Kueue admits a LeaderWorkerSet through its "
            "StatefulSets, and Tidegate makes none; remove the label"
        )
    for key in (identity.EXCLUSIVE_TOPOLOGY, identity.SUBGROUP_EXCLUSIVE_TOPOLOGY):
        if key in metadata.annotations and not is_key(metadata.annotations[key]):
            yield f"metadata.annotations[{key}]: must be the key of a node label"
    divided = identity.SUBGROUP_EXCLUSIVE_TOPOLOGY
    if divided in metadata.annotations and template.sub_group_policy is None:
        yield f"metadata.annotations[{divided}]: needs {TEMPLATE}.subGroupPolicy"
    if spec.rollout_strategy.rolling_update_configuration.keep_surge:
        yield f"spec.rolloutStrategy.rollingUpdateConfiguration.keepSurge: {FIXED_ORDINALS}"
    if (pods := spec.replicas * template.size) > MAX_PODS_PER_SET:
        yield f"spec.replicas: it would have {pods} pods; the limit is {MAX_PODS_PER_SET}"
    # A surge may double the groups.
    longest = f"{metadata.name}-{2 * spec.replicas}-{template.size - 1}"
    if len(longest) > _LONGEST_HOSTNAME:
        yield f"metadata.name: the hostname {longest} would pass {_LONGEST_HOSTNAME} characters"
    claims = Counter(each.metadata.name for each in template.volume_claim_templates)
    for name, uses in claims.items():
        if uses > 1:
            yield f"{TEMPLATE}.volumeClaimTemplates: {uses} have the name {name}"
