"""A pod's Events, which hold the causes that its status leaves out."""

from datetime import datetime

import msgspec

from controller.api.times import to_seconds
from controller.kube.objects import Model, ObjectMeta, Resource

_NEVER_READ = ("Scheduled", "FailedScheduling", "Created", "Started", "Unhealthy", "Killing")
# A field selector can't list the reasons that it wants, so this drops the commonest of the rest.
POD_EVENT_FIELDS = ",".join(["involvedObject.kind=Pod", *(f"reason!={x}" for x in _NEVER_READ)])


class _Subject(Model, frozen=True, gc=False):
    uid: str = ""


class _Series(Model, frozen=True, gc=False):
    last_observed_time: datetime | None = None


class PodEvent(Model, frozen=True, gc=False):
    metadata: ObjectMeta
    involved_object: _Subject = _Subject()
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None
    event_time: datetime | None = None
    series: _Series | None = None

    @property
    def at(self) -> float:
        """When it last happened. The two Event APIs keep that in different fields."""
        repeated = self.series.last_observed_time if self.series else None
        first = self.event_time or self.metadata.creation_timestamp
        return to_seconds(repeated or self.last_timestamp or first)


POD_EVENT = Resource("v1", "Event", "events", msgspec.json.Decoder(PodEvent).decode)
