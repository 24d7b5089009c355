"""A pod's way into the endpoints of its revision's Service, and out again.

A gateway reports no requests, so a pod that has left the endpoints is given a fixed time.
"""

import math
from datetime import datetime

from controller.api.core.pod import Pod
from controller.api.labels import ENDPOINT_OF, EXPOSED
from controller.api.times import to_datetime
from controller.kube.objects import Json

_STILL_EXPOSED = "true"


def endpoint_patch(pod: Pod, revision: str, *, listed: bool, now: float) -> Json:
    """The next step, as a merge patch of the pod's metadata. Empty if there is none to take.

    `revision` is empty if the pod's has no Service. `listed` is whether an EndpointSlice has it.
    """
    selected_by = pod.metadata.labels.get(ENDPOINT_OF)
    exposed = pod.metadata.annotations.get(EXPOSED) == _STILL_EXPOSED
    if revision and not pod.draining:
        if (selected_by == revision and exposed) or not (pod.ready or selected_by):
            return {}
        return {
            "labels": {ENDPOINT_OF: revision},
            "annotations": {EXPOSED: _STILL_EXPOSED},
        }
    if selected_by:
        return {"labels": {ENDPOINT_OF: None}}
    if exposed and not listed:
        return {"annotations": {EXPOSED: to_datetime(now).isoformat()}}
    return {}


def left_endpoints_at(pod: Pod) -> float:
    """Minus infinity if it was never among them, and infinity while it may still be."""
    value = pod.metadata.annotations.get(EXPOSED)
    if value is None:
        return -math.inf
    try:
        return datetime.fromisoformat(value).timestamp()
    except ValueError:
        return math.inf
