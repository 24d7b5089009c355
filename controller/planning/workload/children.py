"""What each of a set's children, pods aside, should look like."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from controller.api import labels, names
from controller.api.core.builtin import AUTOSCALER, SERVICE
from controller.api.core.disruption_budget import DISRUPTION_BUDGET, BudgetSpec
from controller.api.grove.podclique import POD_CLIQUE, PodCliqueSpec
from controller.api.grove.podcliqueset import GROVE
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.revision import Revision
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.grove.sharing import COMPUTE_DOMAIN, RESOURCE_CLAIM
from controller.api.grove.template import AutoScaling, CliqueTemplate
from controller.api.hashing import content_hash
from controller.api.lws import identity
from controller.api.lws.identity import LEADER
from controller.kube.objects import HasMetadata, Json, Resource
from controller.planning.leaderworkerset.member import member_at
from controller.planning.placement.levels import NO_TOPOLOGY, Topology
from controller.planning.workload.batches import placed_marks
from controller.planning.workload.components import ComponentPlan
from controller.planning.workload.devices import Devices
from controller.planning.workload.discovery import Discovery
from controller.planning.workload.dns import headless_service
from controller.planning.workload.evictions import budget_name, is_owned
from controller.planning.workload.gang_scheduler import (
    GangScheduler,
    Grouping,
    GroupRequest,
    packing_of,
    queue_of,
)
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.metadata import (
    Copied,
    Values,
    Wanted,
    clique_labels,
    common_labels,
    inherited,
)
from controller.planning.workload.observed import passes_down
from controller.planning.workload.predecessors import note_of_nodes
from controller.planning.workload.roster import plan_rosters
from controller.planning.workload.startup import StartupOrder
from controller.planning.workload.writes import ChildWrites, Differ, Stage


def autoscaler_spec(kind: str, name: str, scaling: AutoScaling, replicas: int) -> Json:
    return {
        "scaleTargetRef": {"apiVersion": GROVE, "kind": kind, "name": name},
        "minReplicas": scaling.min_replicas or replicas,
        "maxReplicas": scaling.max_replicas,
        "metrics": list(scaling.metrics),
    }


class ChildPlanner:
    """Call `add_replica` for each set replica, then `finish`."""

    def __init__(
        self,
        inputs: SetPlanInput,
        target: Revision,
        topology: Topology = NO_TOPOLOGY,
        devices: Devices | None = None,
        new_pods: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """`new_pods` names the pods that the same pass makes, by PodClique."""
        owner, children = inputs.owner, inputs.children
        self._owner, self._spec, self._target, self._children = (
            owner,
            inputs.spec,
            target,
            children,
        )
        self._scheduler, self._priorities = inputs.scheduler, inputs.priorities
        self._inherited = inherited(owner)
        self._mirrored = self._inherited.under(
            _mirrored(owner.labels), _mirrored(owner.annotations)
        )
        self._now, self._inputs = inputs.now, inputs
        self._topology, self._devices, self._new_pods = topology, devices, new_pods or {}
        self._shared: set[str] = set()
        self._rosters: dict[str, str] = {}
        budgets = (each for each in children.disruption_budgets if is_owned(each, owner))
        self._budgets = {each.metadata.name: each for each in budgets}
        live: dict[Resource[Any], Mapping[str, HasMetadata]] = {
            POD_CLIQUE: children.cliques,
            SCALING_GROUP: children.groups,
            POD_GANG: children.gangs,
            SERVICE: children.services,
            AUTOSCALER: children.autoscalers,
            DISRUPTION_BUDGET: self._budgets,
            RESOURCE_CLAIM: children.resource_claims,
            COMPUTE_DOMAIN: children.compute_domains,
        }
        if self._scheduler:
            live[self._scheduler.resource] = children.scheduler_groups
        self._differ = Differ(owner.namespace, live)

    def add_replica(
        self,
        layout: Layout,
        order: StartupOrder,
        marks: Mapping[str, set[str]],
        grouping: Grouping,
        update_state: str,
    ) -> None:
        gangs: dict[str, dict[str, int]] = {layout.name: {}}
        self._rosters = plan_rosters(layout, self._inputs)
        for component in layout.plan.components:
            view = component.view
            units = [unit for unit in layout.units if unit.component is component]
            state = update_state if component.has_turn else None
            if view.group:
                self._group(layout, component, state)
                for unit in units:
                    self._members(layout, unit, order)
                    gangs.setdefault(unit.gang, {}).update(
                        (each.clique, each.minimum) for each in unit.view.members
                    )
            else:
                self._standalone(layout, component, units, order, state)
                gangs[layout.name][view.object_name] = view.minimum
        for name, minimums in gangs.items():
            self._gang(name, minimums, marks.get(name, set()))
        if self._target.identity:
            self._group_services(layout)
        else:
            self._service(layout)
        if self._scheduler:
            self._scheduler_groups(self._scheduler, grouping)
        if self._devices:
            self._shared_devices(layout, self._devices)

    def add_revision_services(self, layout: Layout, discovery: Discovery) -> None:
        publish = self._spec.template.headless_service_config.publish_not_ready_addresses
        for revision in discovery.selected:
            name = names.revision_service(layout.name, revision)
            own = common_labels(self._owner, "pcs-revision-service", name, layout.plan.view.index)
            wanted = Wanted(own | {labels.REVISION: revision}).with_copied(self._inherited)
            spec = discovery.service_spec(revision, publish_unready=publish)
            self._differ.want_by_hash(SERVICE, name, wanted, spec, str(publish))

    def add_disruption_budget(self, spec: BudgetSpec | None) -> None:
        if spec is None:
            return
        name = budget_name(self._owner)
        live, own = self._budgets.get(name), common_labels(self._owner, "pcs-pdb", name, None)
        fields: Json = {
            "selector": spec.selector,
            "minAvailable": spec.min_available,
            "unhealthyPodEvictionPolicy": spec.unhealthy_pod_eviction_policy,
        }
        wanted = Wanted(own).with_copied(self._inherited)
        self._differ.want(
            DISRUPTION_BUDGET, name, wanted, {} if live and live.spec == spec else fields
        )

    def finish(self) -> ChildWrites:
        """A child that still has pods is kept: deleting it would delete them without a drain."""
        occupied = {name for name, pods in self._children.pods.items() if pods}
        for name in list(occupied):
            owners = self._children.cliques[name].metadata.labels
            occupied.update(
                owners.get(key, "") for key in (labels.GROUP, labels.GANG, labels.BASE_GANG)
            )
        kinds: list[Resource[Any]] = [POD_CLIQUE, SCALING_GROUP, POD_GANG]
        # A set replica's Service has the name of its base gang. A LeaderWorkerSet's have not.
        kinds += [] if self._target.identity else [SERVICE]
        return self._differ.finish(dict.fromkeys(kinds, occupied))

    def _standalone(
        self,
        layout: Layout,
        component: ComponentPlan,
        units: list[PlannedUnit],
        order: StartupOrder,
        state: str | None,
    ) -> None:
        view, template = component.view, component.view.cliques[0]
        awaits_turn = component.outdated and not component.has_turn and not self._spec.on_delete
        revision = (units[0].revision if awaits_turn and units else None) or self._target
        own = clique_labels(
            self._owner, layout.plan.view.index, layout.name, view.object_name, None
        )
        parents = order.parents_in_base(template.name)
        wanted = Wanted(own, {labels.UPDATE: state, **component.index_annotations()})
        self._clique(view.object_name, template, revision, wanted, parents)
        if scaling := template.spec.auto_scaling_config:
            self._autoscaler(POD_CLIQUE, view.object_name, scaling, template.spec.replicas)

    def _members(self, layout: Layout, unit: PlannedUnit, order: StartupOrder) -> None:
        for member in unit.view.members:
            own = clique_labels(
                self._owner, layout.plan.view.index, layout.name, member.clique, unit
            )
            parents = order.parents_of(unit, member.template.name)
            group = unit.component.view.object_name
            self._clique(
                member.clique,
                member.template,
                self._target if self._spec.on_delete else unit.revision or self._target,
                Wanted(own, note_of_nodes(unit, member)),
                parents,
                group,
                Stage.BETWEEN if unit.view.pods and not unit.pods else Stage.FIRST,
            )

    def _clique(
        self,
        name: str,
        template: CliqueTemplate,
        revision: Revision,
        wanted: Wanted,
        parents: list[str],
        group: str = "",
        stage: Stage = Stage.FIRST,
    ) -> None:
        pods, counts = revision.data.cliques[template.name], template.spec
        template_hash = revision.clique_hashes[template.name]
        wanted.labels |= {labels.TEMPLATE_HASH: template_hash, labels.REVISION: revision.hash}
        wanted.annotations[labels.TEMPLATE_REPLICAS] = str(counts.replicas)
        wanted.annotations[labels.ROSTER] = self._rosters.get(name)
        wanted = wanted.with_copied(self._inherited.under(pods.labels, pods.annotations))
        scaling = counts.auto_scaling_config
        spec = PodCliqueSpec(
            counts.replicas, counts.min_available or 1, counts.role_name, tuple(parents), scaling
        )
        fields: Json = {
            "minAvailable": spec.min_available,
            "roleName": spec.role_name,
            "startsAfter": spec.starts_after or None,
            "autoScalingConfig": scaling,
        }
        live = self._children.cliques.get(name)
        if live and replace(spec, replicas=live.spec.replicas) == live.spec:
            fields = {}
        if not live or live.metadata.labels.get(labels.TEMPLATE_HASH) != template_hash:
            fields["podSpec"] = pods.pod_spec
        if not live or passes_down(live.metadata, counts.replicas, autoscaled=scaling is not None):
            fields["replicas"] = counts.replicas
        self._differ.want(
            POD_CLIQUE, name, wanted, fields, stage, group=group, template=template.name
        )

    def _group(self, layout: Layout, component: ComponentPlan, state: str | None) -> None:
        view, template = component.view, component.view.group
        assert template is not None
        name = view.object_name
        own = common_labels(self._owner, "pcs-podcliquescalinggroup", name, layout.plan.view.index)
        own |= {labels.UNIT_HASH: component.target_hash, labels.REVISION: self._target.hash}
        annotations: Values = {
            labels.TEMPLATE_REPLICAS: str(template.replicas),
            labels.BASE_REPLICAS: str(view.base_replicas),
            labels.UPDATE: state,
            **component.index_annotations(),
        }
        wanted = Wanted(own, annotations).with_copied(
            self._inherited.under({}, template.annotations)
        )
        live, scaling = self._children.groups.get(name), template.scale_config
        fields: Json = {
            "minAvailable": template.min_available,
            "cliqueNames": template.clique_names,
        }
        if live and (live.spec.min_available, live.spec.clique_names) == tuple(fields.values()):
            fields = {}
        if not live or passes_down(
            live.metadata, template.replicas, autoscaled=scaling is not None
        ):
            fields["replicas"] = template.replicas
        self._differ.want(SCALING_GROUP, name, wanted, fields)
        if scaling:
            self._autoscaler(SCALING_GROUP, name, scaling, template.replicas)

    def _gang(self, name: str, minimums: dict[str, int], marks: set[str]) -> None:
        """Sets the PodGroups only at creation. The gang's own reconciler keeps them current."""
        own = common_labels(self._owner, "podgang", None, None)
        own[labels.SCHEDULER_NAME] = self._spec.template.scheduler_name[:63].rstrip("-.")
        # A mark of pods that are gone does no harm, so it is not worth a write to remove one.
        unmarked = marks - placed_marks(self._children, name)
        annotations: Values = {labels.PLACED: ",".join(sorted(marks))} if unmarked else {}
        if self._scheduler:
            annotations |= self._scheduler.annotations
        live, priority = self._children.gangs.get(name), self._target.data.priority_class_name
        fields: Json = {}
        if live is None:
            fields["podgroups"] = [
                {"name": clique, "minReplicas": minimum, "podReferences": self._references(clique)}
                for clique, minimum in sorted(minimums.items())
            ]
        if priority != (live.spec.priority_class_name if live else ""):
            fields["priorityClassName"] = priority or None
        self._differ.want(
            POD_GANG, name, Wanted(own, annotations).with_copied(self._mirrored), fields
        )

    def _references(self, clique: str) -> list[Json]:
        """None under a gang scheduler, where a PodGang is made before its pods."""
        if self._scheduler:
            return []
        live = (pod.metadata.name for pod in self._children.pods.get(clique, ()))
        pods = sorted({*live, *self._new_pods.get(clique, ())})
        return [{"namespace": self._owner.namespace, "name": name} for name in pods]

    def _service(self, layout: Layout) -> None:
        replica = layout.plan.view.index
        publish = self._spec.template.headless_service_config.publish_not_ready_addresses
        spec, digest = headless_service(
            self._owner.name, layout, self._children, publish_unready=publish, now=self._now
        )
        own = common_labels(self._owner, "pcs-headless-service", layout.name, replica)
        self._differ.want_by_hash(
            SERVICE, layout.name, Wanted(own).with_copied(self._inherited), spec, digest
        )

    def _group_services(self, layout: Layout) -> None:
        """A LeaderWorkerSet's. While its subdomainPolicy changes, it has those of both kinds."""
        leaders = [member_at(u.revision or self._target, u.index, LEADER, 0) for u in layout.units]
        if (first := member_at(self._target, 0, LEADER, 0)) and not first.shared.unique_subdomain:
            leaders.append(first)
        for name, leader in {each.subdomain: each for each in leaders if each}.items():
            selector = leader.service_selector
            spec = {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": True}
            own = common_labels(self._owner, "pcs-headless-service", name, None)
            own[identity.NAME] = leader.shared.name
            self._differ.want_by_hash(SERVICE, name, Wanted(own), spec, content_hash(spec))

    def _shared_devices(self, layout: Layout, devices: Devices) -> None:
        """A claim that pods still use outlives its deletion, by the scheduler's finalizer."""
        own = common_labels(self._owner, "resource-claim", None, None)
        for slot in layout.slots():
            for name, template in devices.claims(slot, layout):
                exists = name in self._children.resource_claims
                if name not in self._shared and (exists or (template and not self._inputs.lack)):
                    self._shared.add(name)
                    wanted, spec = Wanted(dict(own)), {}
                    if template and not exists:
                        keys, spec = template.metadata, template.spec
                        wanted = Wanted(keys.labels | own, dict(keys.annotations))
                    self._differ.want(RESOURCE_CLAIM, name, wanted, spec)
        for name in {devices.compute_domain(slot, layout) for slot in layout.slots()} - {""}:
            # With no number of nodes it follows the pods, as a surge needs.
            spec = {"numNodes": 0, "channel": {"resourceClaimTemplate": {"name": name}}}
            own = common_labels(self._owner, "pcs-computedomain", name[:63].rstrip("-"), None)
            if name in self._children.compute_domains:
                self._differ.want(COMPUTE_DOMAIN, name, Wanted(own), {})
            elif not self._inputs.lack:
                self._differ.want(COMPUTE_DOMAIN, name, Wanted(own), spec)

    def _autoscaler(
        self, target: Resource[Any], name: str, scaling: AutoScaling, replicas: int
    ) -> None:
        spec = autoscaler_spec(target.kind, name, scaling, replicas)
        own = common_labels(self._owner, "pcs-hpa", name, None)
        self._differ.want_by_hash(
            AUTOSCALER, name, Wanted(own).with_copied(self._inherited), spec, content_hash(spec)
        )

    def _scheduler_groups(self, scheduler: GangScheduler, grouping: Grouping) -> None:
        queue = queue_of(scheduler, self._owner, self._spec.template)
        priorities = self._priority_classes(grouping)
        own = common_labels(self._owner, "scheduler-podgroup", None, None)
        ours_to_keep = {
            key: value for key, value in self._mirrored.labels.items() if key not in scheduler.owns
        }
        copied = Copied(ours_to_keep, self._mirrored.annotations)
        for name, minimums in grouping.minimums.items():
            if self._topology.problem:  # it would lose its constraints
                self._differ.leave(scheduler.resource, name)
                continue
            demanded = {clique: count for clique, count in minimums.items() if count}
            optional = tuple(sorted(minimums.keys() - demanded.keys()))
            priority = priorities[grouping.gangs[name]]
            packed = packing_of(name, grouping, self._topology)
            spec = scheduler.spec(GroupRequest(demanded, queue, priority, optional, packed))
            ours = {key: value for key, value in spec.items() if key not in scheduler.owns}
            wanted = Wanted(dict(own), dict(scheduler.annotations)).with_copied(copied)
            if name in self._children.scheduler_groups:
                spec = ours
            else:
                wanted.labels = self._mirrored.labels | wanted.labels
            self._differ.want_by_hash(
                scheduler.resource,
                name,
                wanted,
                spec,
                content_hash(ours),
                gang=grouping.gangs[name],
            )

    def _priority_classes(self, grouping: Grouping) -> dict[str, str]:
        """By gang: the template's class, or else the highest that its cliques' pod specs name."""
        data = self._target.data
        named: dict[str, set[str]] = {gang: set() for gang in grouping.gangs.values()}
        for unit in grouping.homes:
            named[unit.gang].update(
                data.cliques[name].pod_spec.get("priorityClassName") or ""
                for name in unit.component.view.clique_names
            )

        def rank(name: str) -> tuple[float, str]:
            found = self._priorities.get(name)
            return found.value if found else -math.inf, name

        return {
            gang: data.priority_class_name or max(classes, key=rank, default="")
            for gang, classes in named.items()
        }


def _mirrored(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if labels.passes_to_children(key)}
