"""What a pod's Events add to its status: why it can't start, or that it was evicted."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from controller.api.core.event import PodEvent
from controller.api.core.excerpt import excerpt
from controller.api.core.pod import CREATING, PULL_ERRORS, PULLING, Pod, Trouble

# With any of these, the pod's status says only ContainerCreating or PodInitializing.
_SETUP_ERRORS = frozenset(
    {
        "FailedAttachVolume",
        "FailedCreatePodContainer",
        "FailedCreatePodSandBox",
        "FailedMapVolume",
        "FailedMount",
        "FailedPrepareDynamicResources",
        "NetworkNotReady",
    }
)
_PULL_FAILED = ("Failed", "BackOff")
_PROGRESS = (PULLING, "Pulled", "VolumePermissionChangeInProgress")
_EVICTED = "Evicted"
_ATTACHED = "SuccessfulAttachVolume"
# Events have whole seconds. Within one, this is the order in which the kubelet works.
_STAGE = {reason: stage for stage, reason in enumerate((_ATTACHED, *_PROGRESS, *_PULL_FAILED), 1)}
_VOLUME = re.compile(r'for volume "([^"]*)"')


def needs_events(pod: Pod) -> bool:
    """Whether it waits on a node for its volumes, its sandbox or an image, or ended unexplained.

    An evicted pod whose containers exit with 0 on SIGTERM is `Succeeded`, with no reason.
    """
    if not pod.node or pod.ready or pod.metadata.terminating:
        return False
    if pod.finished:
        return pod.trouble is None or bool(pod.trouble.container)
    return pod.trouble is None or pod.trouble.reason in CREATING | PULL_ERRORS


def trouble_in(events: Iterable[PodEvent]) -> Trouble | None:
    """From one pod's Events: its eviction, a pull under way, or an error that still stands."""
    current: list[PodEvent] = []
    for event in sorted(events, key=lambda each: (each.at, _STAGE.get(each.reason, 0))):
        if event.reason == _EVICTED:
            return Trouble("", _EVICTED, excerpt(event.message), failing=True)
        if event.reason == _ATTACHED:
            current = [each for each in current if _volume(each) != _volume(event)]
        elif event.reason in _STAGE:
            current = [event] if event.reason == PULLING else []
        elif event.reason in _SETUP_ERRORS:
            current = [*(each for each in current if each.reason != PULLING), event]
    if not current:
        return None
    # A volume that can't attach is reported once, and the mount that waits for it again and again.
    event = max(reversed(current), key=lambda each: each.reason == "FailedAttachVolume")
    return Trouble("", event.reason, excerpt(event.message), lasting=event.reason != PULLING)


def with_trouble(pod: Pod, found: Trouble | None) -> Pod:
    """The kubelet writes no status during a pull, so an earlier pull's error shows throughout."""
    if found is None or not needs_events(pod):
        return pod
    if pod.finished and found.reason != _EVICTED:
        return pod
    if found.lasting and pod.trouble and pod.trouble.lasting:
        return pod
    return replace(pod, trouble=found)


def _volume(event: PodEvent) -> str:
    named = _VOLUME.search(event.message)
    return named[1] if named else ""
