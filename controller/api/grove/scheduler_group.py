"""A gang scheduler's own PodGroup, cut down to what the scheduler says about it."""

import msgspec

from controller.kube.objects import Model, ObjectMeta, Resource


class SchedulerGroup(Model, frozen=True):
    metadata: ObjectMeta
    complaint: str = ""  # why the scheduler can't place it


class _Condition(Model, frozen=True):
    type: str = ""
    status: str = ""
    message: str = ""


class _Status(Model, frozen=True):
    phase: str = ""  # Volcano's
    conditions: tuple[_Condition, ...] | None = None
    scheduling_conditions: tuple[_Condition, ...] | None = None  # KAI's


class _Wire(Model, frozen=True):
    metadata: ObjectMeta
    status: _Status = _Status()


def _decode(raw: bytes | msgspec.Raw) -> SchedulerGroup:
    wire = msgspec.json.decode(raw, type=_Wire)
    if wire.status.phase == "Running":  # Volcano leaves `Unschedulable` True for good
        return SchedulerGroup(wire.metadata)
    complaints = [
        each.message
        for each in (*(wire.status.conditions or ()), *(wire.status.scheduling_conditions or ()))
        if each.type.startswith("Unschedulable") and each.status == "True"
    ]
    return SchedulerGroup(wire.metadata, complaints[-1] if complaints else "")


def scheduler_groups(api_version: str) -> Resource[SchedulerGroup]:
    return Resource(api_version, "PodGroup", "podgroups", _decode)
