"""The gang schedulers that Tidegate drives. Each implements `GangScheduler`."""

from controller.api.grove.topology import KAI_SCHEDULER
from controller.backends.schedulers.coscheduling import Coscheduling
from controller.backends.schedulers.kai import Kai
from controller.backends.schedulers.volcano import Volcano
from controller.planning.workload.gang_scheduler import GangScheduler

COSCHEDULER = "scheduler-plugins-scheduler"  # the name that its Helm chart gives it


def gang_schedulers(coscheduler: str = COSCHEDULER) -> dict[str, GangScheduler]:
    """By `schedulerName`."""
    return {KAI_SCHEDULER: Kai(), "volcano": Volcano(), coscheduler: Coscheduling()}
