"""The writes that bring a set's children, pods aside, in line with its layouts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from controller.api import labels
from controller.api.builtin import AUTOSCALER, SERVICE
from controller.api.hashing import content_hash
from controller.api.podclique import POD_CLIQUE, PodCliqueSpec
from controller.api.podcliqueset import GROVE, SetSpec
from controller.api.podgang import POD_GANG
from controller.api.revision import Revision
from controller.api.scalinggroup import SCALING_GROUP
from controller.api.template import AutoScaling, CliqueTemplate
from controller.kube.objects import HasMetadata, Json, ObjectMeta, Resource
from controller.planning.sets.batches import placed_marks
from controller.planning.sets.layout import Layout, PlannedUnit
from controller.planning.sets.metadata import (
    Values,
    Wanted,
    clique_labels,
    common_labels,
    inherited,
)
from controller.planning.sets.rollout import ComponentPlan
from controller.planning.sets.startup import StartupOrder
from controller.planning.sets.view import Children, passes_down


@dataclass(frozen=True, slots=True)
class Create:
    resource: Resource[Any]
    body: Json  # all but the owner reference
    group: str = ""  # the scaling group that owns it, if the set doesn't
    template: str = ""  # the clique whose pods can't exist without it


@dataclass(frozen=True, slots=True)
class Patch:
    resource: Resource[Any]
    live: HasMetadata
    operations: list[Json]  # a JSON patch, since a merge can't remove a key from a pod spec


@dataclass(frozen=True, slots=True)
class Delete:
    resource: Resource[Any]
    live: HasMetadata


@dataclass(slots=True)
class ChildWrites:
    creates: list[Create] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)
    deletes: list[Delete] = field(default_factory=list)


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
        self, owner: ObjectMeta, spec: SetSpec, target: Revision, children: Children
    ) -> None:
        self._owner, self._spec, self._target, self._children = owner, spec, target, children
        self._inherited = inherited(owner)
        self._mirrored = self._inherited.under(
            _mirrored(owner.labels), _mirrored(owner.annotations)
        )
        self._unwanted: dict[Resource[Any], dict[str, HasMetadata]] = {
            POD_CLIQUE: dict(children.cliques),
            SCALING_GROUP: dict(children.groups),
            POD_GANG: dict(children.gangs),
            SERVICE: dict(children.services),
            AUTOSCALER: dict(children.autoscalers),
        }
        self._writes = ChildWrites()

    def add_replica(
        self, layout: Layout, order: StartupOrder, marks: Mapping[str, set[str]], update_state: str
    ) -> None:
        gangs: dict[str, dict[str, int]] = {layout.name: {}}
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
        self._service(layout)

    def finish(self) -> ChildWrites:
        """A child outlives its pods, or the garbage collector would take them undrained."""
        occupied = {name for name, pods in self._children.pods.items() if pods}
        for name in list(occupied):
            owners = self._children.cliques[name].metadata.labels
            occupied.update(
                owners.get(key, "") for key in (labels.GROUP, labels.GANG, labels.BASE_GANG)
            )
        for resource, unwanted in self._unwanted.items():
            self._writes.deletes += [
                Delete(resource, live)
                for name, live in unwanted.items()
                if not live.metadata.terminating
                and (resource is AUTOSCALER or name not in occupied)
            ]
        return self._writes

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
        self._clique(
            view.object_name, template, revision, Wanted(own, {labels.UPDATE: state}), parents
        )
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
                unit.revision or self._target,
                Wanted(own),
                parents,
                group,
            )

    def _clique(
        self,
        name: str,
        template: CliqueTemplate,
        revision: Revision,
        wanted: Wanted,
        parents: list[str],
        group: str = "",
    ) -> None:
        pods, counts = revision.data.cliques[template.name], template.spec
        template_hash = revision.clique_hashes[template.name]
        wanted.labels |= {labels.TEMPLATE_HASH: template_hash, labels.REVISION: revision.hash}
        wanted.annotations[labels.TEMPLATE_REPLICAS] = str(counts.replicas)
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
        self._sync(POD_CLIQUE, name, wanted, fields, group=group, template=template.name)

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
        self._sync(SCALING_GROUP, name, wanted, fields)
        if scaling:
            self._autoscaler(SCALING_GROUP, name, scaling, template.replicas)

    def _gang(self, name: str, minimums: dict[str, int], marks: set[str]) -> None:
        """Writes only its first PodGroups; the gang's own reconciler keeps them current."""
        own = common_labels(self._owner, "podgang", None, None)
        own[labels.SCHEDULER_NAME] = self._spec.template.scheduler_name[:63]
        # A mark of pods that are gone does no harm, so it is not worth a write to remove one.
        unmarked = marks - placed_marks(self._children, name)
        annotations: Values = {labels.PLACED: ",".join(sorted(marks))} if unmarked else {}
        live, priority = self._children.gangs.get(name), self._target.data.priority_class_name
        fields: Json = {}
        if live is None:
            fields["podgroups"] = [
                {"name": clique, "minReplicas": minimum, "podReferences": []}
                for clique, minimum in sorted(minimums.items())
            ]
        if priority != (live.spec.priority_class_name if live else ""):
            fields["priorityClassName"] = priority or None
        self._sync(POD_GANG, name, Wanted(own, annotations).with_copied(self._mirrored), fields)

    def _service(self, layout: Layout) -> None:
        replica = layout.plan.view.index
        publish = self._spec.template.headless_service_config.publish_not_ready_addresses
        selector = {
            labels.MANAGED_BY: labels.MANAGER,
            labels.PART_OF: self._owner.name,
            labels.SET_REPLICA: str(replica),
        }
        spec = {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": publish}
        own = common_labels(self._owner, "pcs-headless-service", layout.name, replica)
        self._sync_by_hash(SERVICE, layout.name, own, spec, str(publish))

    def _autoscaler(
        self, target: Resource[Any], name: str, scaling: AutoScaling, replicas: int
    ) -> None:
        spec = autoscaler_spec(target.kind, name, scaling, replicas)
        own = common_labels(self._owner, "pcs-hpa", name, None)
        self._sync_by_hash(AUTOSCALER, name, own, spec, content_hash(spec))

    def _sync_by_hash(
        self, resource: Resource[Any], name: str, own: Values, spec: Json, digest: str
    ) -> None:
        """For kinds whose spec the server fills in, and which are cached without it."""
        live = self._unwanted[resource].get(name)
        current = live is not None and live.metadata.annotations.get(labels.SPEC_HASH) == digest
        wanted = Wanted(own, {labels.SPEC_HASH: digest}).with_copied(self._inherited)
        self._sync(resource, name, wanted, {} if current else spec)

    def _sync(
        self,
        resource: Resource[Any],
        name: str,
        wanted: Wanted,
        fields: Json,
        *,
        group: str = "",
        template: str = "",
    ) -> None:
        live = self._unwanted[resource].pop(name, None)
        if live is None:
            metadata = {"name": name, "namespace": self._owner.namespace, **wanted.for_create()}
            spec = {key: value for key, value in fields.items() if value is not None}
            self._writes.creates.append(
                Create(resource, {"metadata": metadata, "spec": spec}, group, template)
            )
        elif (changes := wanted.changes(live.metadata)) or fields:
            operations = _metadata_operations(live.metadata, changes)
            operations += [_add(f"/spec/{key}", value) for key, value in fields.items()]
            self._writes.patches.append(Patch(resource, live, operations))


def _mirrored(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if labels.passes_to_children(key)}


def _add(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}


def _metadata_operations(live: ObjectMeta, changes: dict[str, Values]) -> list[Json]:
    operations = []
    for name, values in changes.items():
        if not getattr(live, name):
            operations.append(_add(f"/metadata/{name}", {}))
        for key, value in values.items():
            path = f"/metadata/{name}/" + key.replace("~", "~0").replace("/", "~1")
            operations.append(
                {"op": "remove", "path": path} if value is None else _add(path, value)
            )
    return operations
