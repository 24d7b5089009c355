"""Keeps a pod's DNS name from also resolving to its predecessor.

A new pod takes the hostname of the one that it replaces, which may terminate for minutes, or for
good on a lost node. A Service that publishes unready addresses publishes terminating ones too. So
the headless Service selects on a label, which a pod loses once it is terminating.

A Service and pods from before that label are moved to it without a gap: first the pods get it,
and then the Service begins to select on it.
"""

import math
from collections.abc import Iterable

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.grove.podclique import POD_CLIQUE
from controller.kube.objects import Json, Key
from controller.planning.workload.layout import Layout
from controller.planning.workload.observed import Children

WITHDRAWAL: Json = {"metadata": {"labels": {labels.IN_DNS: None}}}
# The EndpointSlice controller watches pods and Services apart, and must hear of the pods first.
_HEAD_START = 1.0
_SELECTS_ON_LABEL = ",in-dns"  # how the Service's SPEC_HASH ends


def headless_service(
    set_name: str, layout: Layout, children: Children, *, publish_unready: bool, now: float
) -> tuple[Json, str]:
    """The spec of a set replica's Service, and its SPEC_HASH."""
    replica, digest = layout.plan.view, str(publish_unready)
    selector = {
        labels.MANAGED_BY: labels.MANAGER,
        labels.PART_OF: set_name,
        labels.SET_REPLICA: str(replica.index),
    }
    if _selects_on_label(children, layout.name) or now >= _selectable_at(replica.pods()):
        selector[labels.IN_DNS] = "true"
        digest += _SELECTS_ON_LABEL
    spec = {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": publish_unready}
    return spec, digest


def wake_times(layouts: Iterable[Layout], children: Children, now: float) -> list[float]:
    """When the Services that don't yet select on the label can begin to."""
    behind = (each for each in layouts if not _selects_on_label(children, each.name))
    times = (_selectable_at(each.plan.view.pods()) for each in behind)
    return [at for at in times if now < at < math.inf]


def set_to_withdraw_from(pod: Pod) -> tuple[Key, ...]:
    """The set whose Service still publishes this terminating pod, if there is one.

    It goes by name, as a Service does: the pod's PodClique, or its set, may have been made anew.
    """
    metadata = pod.metadata
    if not (metadata.terminating and labels.IN_DNS in metadata.labels):
        return ()
    owner = metadata.controller
    ours = metadata.labels.get(labels.MANAGED_BY) == labels.MANAGER
    if not (ours and owner and owner.kind == POD_CLIQUE.kind and may_be_published(pod)):
        return ()
    return (Key(metadata.namespace, metadata.labels.get(labels.PART_OF, "")),)


def may_be_published(pod: Pod) -> bool:
    """A placed pod can still get its address after it is deleted. A finished one is not listed."""
    return labels.IN_DNS in pod.metadata.labels and bool(pod.node) and not pod.finished


def is_selectable(pod: Pod, now: float) -> bool:
    return now >= _selectable_at([pod])


def _selects_on_label(children: Children, service: str) -> bool:
    live = children.services.get(service)
    digest = live.metadata.annotations.get(labels.SPEC_HASH, "") if live else ""
    return digest.endswith(_SELECTS_ON_LABEL)


def _selectable_at(pods: Iterable[Pod]) -> float:
    return max(map(_labelled_at, pods), default=-math.inf) + _HEAD_START


def _labelled_at(pod: Pod) -> float:
    if labels.IN_DNS not in pod.metadata.labels:
        return math.inf
    since = pod.metadata.annotations.get(labels.IN_DNS_SINCE, "")
    return int(since) if since.isdecimal() else -math.inf
