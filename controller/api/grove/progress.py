"""Status fields that Grove's three workload kinds share."""

from datetime import datetime
from typing import Annotated

from controller.api.schema import doc
from controller.kube.objects import Model

Tally = Annotated[int, doc(default=0)]


class Surge(Model, frozen=True):
    """Extra units that exist only for an update. They never show in `replicas`."""

    replicas: Annotated[Tally, doc("Surge units that exist.")] = 0
    scheduled: Annotated[Tally, doc("Those that are placed.")] = 0
    ready: Annotated[Tally, doc("Those that are ready.")] = 0


class Progress(Model, frozen=True):
    """The latest update. It is running while `updateEndedAt` is absent."""

    update_started_at: Annotated[datetime | None, doc("When it began.")] = None
    update_ended_at: Annotated[datetime | None, doc("When it ended.")] = None
    last_progressed_at: Annotated[datetime | None, doc("When it last moved.")] = None
