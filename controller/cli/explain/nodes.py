"""The part of a report that is about nodes: which are lost or draining, and who has the room."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from controller.api import labels
from controller.api.core.builtin import Node
from controller.api.core.demand import Demand, is_accelerator
from controller.api.core.pod import Pod
from controller.api.core.quantity import format_milli
from controller.api.lws import identity
from controller.cli.explain.report import Holder, Room, TroubledNode, WorkloadReport
from controller.planning.placement.eligibility import why_not_selected
from controller.planning.simulation.ledger import ClusterState, room_of


def add_nodes(report: WorkloadReport, pods: Sequence[Pod], nodes: Collection[Node]) -> None:
    """Those that it has pods on and, if it lacks room, any other that it could have used."""
    demand = _waiting_demand(pods) if report.lacks_room else None
    for node in sorted(nodes, key=lambda each: (not each.lost, each.metadata.name)):
        if node.lost or node.draining:
            name = node.metadata.name
            own = sorted(pod.metadata.name for pod in pods if pod.node == name)
            if own or (demand and not why_not_selected(node, demand.constraints)):
                state: Literal["lost", "draining"] = "lost" if node.lost else "draining"
                report.nodes.append(TroubledNode(name, state, node.spec.unschedulable, own))


def add_room(report: WorkloadReport, pods: Sequence[Pod], cluster: ClusterState) -> None:
    demand = _waiting_demand(pods)
    nodes = room_of(cluster).eligible(demand.constraints) if demand else []
    if not (demand and nodes):
        return

    def plenty(request: tuple[str, int]) -> tuple[bool, bool]:
        name, amount = request
        return any(each.free.get(name, 0) >= amount for each in nodes), not is_accelerator(name)

    resource, _ = min(demand.requests, key=plenty)
    held: Counter[str] = Counter()
    for pod in (pod for each in nodes for pod in each.tenants.values()):
        held[_holder(pod)] += dict(pod.demand.requests).get(resource, 0)
    free = [max(0, each.free.get(resource, 0)) for each in nodes]
    report.room = Room(
        resource,
        len(nodes),
        format_milli(resource, sum(free)),
        format_milli(resource, max(free)),
        [Holder(name, format_milli(resource, amount)) for name, amount in (+held).most_common()],
    )


def accelerators_of(pods: Iterable[Pod]) -> dict[str, int]:
    held: Counter[str] = Counter()
    for pod in pods:
        for name, amount in pod.demand.requests if pod.node and not pod.finished else ():
            held[name] += is_accelerator(name) * amount // 1000
    return dict(+held)


def _waiting_demand(pods: Sequence[Pod]) -> Demand | None:
    """A gang that is queued or backs off has no pod, and then its peers' are the best guess."""
    pod = min(pods, key=lambda each: (bool(each.node), -each.created_at), default=None)
    return pod.demand if pod else None


def _holder(pod: Pod) -> str:
    metadata = pod.metadata
    if group := metadata.labels.get(identity.NAME):
        name = f"lws/{group}"
    elif metadata.labels.get(labels.MANAGED_BY) != labels.MANAGER:
        owner = metadata.controller
        name = f"{owner.kind.lower()}/{owner.name}" if owner else f"pod/{metadata.name}"
    elif service := metadata.labels.get(labels.KFSERVICE):
        name = f"kfservice/{service}"
    else:
        name = f"pcs/{metadata.labels.get(labels.PART_OF, '')}"
    return f"{metadata.namespace}/{name}"
