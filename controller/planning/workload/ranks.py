"""A pod's place among those that run one model together.

Those are its group replica's pods or, outside a group, the pods of its set replica's standalone
cliques. Ranks count through the cliques in the order in which the group or the template lists them.
"""

from controller.planning.workload.layout import Layout, PodSlot


def rank_variables(slot: PodSlot, layout: Layout, subdomain: str) -> dict[str, str]:
    if slot.unit.component.view.group:
        cliques = {each.clique: each.indices for each in slot.unit.view.members}
        sizes = [len(indices) for indices in cliques.values()]
    else:
        standalone = [each for each in layout.plan.view.components if not each.group]
        cliques = {each.object_name: each.wanted for each in standalone}
        sizes = [each.size for each in standalone]
    own = slot.member.clique
    hosts = (f"{name}-{indices[0]}" for name, indices in cliques.items() if indices)
    leader = next(hosts, f"{own}-{slot.index}")
    return {
        "TIDEGATE_RANK": str(sum(sizes[: list(cliques).index(own)]) + slot.index),
        "TIDEGATE_GANG_SIZE": str(sum(sizes)),
        "TIDEGATE_LEADER_ADDRESS": f"{leader}.{subdomain}",
    }
