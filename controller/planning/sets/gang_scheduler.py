"""The published import path of `GangScheduler` and the types in its methods."""

from controller.planning.workload.gang_scheduler import GangScheduler, GroupRequest, Quirks
from controller.planning.workload.metadata import Wanted

__all__ = ["GangScheduler", "GroupRequest", "Quirks", "Wanted"]
