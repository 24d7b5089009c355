"""The ResourceClaims and ComputeDomains that a set's pods share. The names are Grove's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from controller.api.grove.fixed_fields import mnnvl_group, parts, wants_gpus
from controller.api.grove.sharing import COMPUTE_DOMAIN, RESOURCE_CLAIM, ClaimTemplateSpec, Sharing
from controller.api.grove.template import CliqueTemplate, Template
from controller.kube.objects import Json, Key, ObjectMeta
from controller.planning.diagnosis import Cause
from controller.planning.workload.inputs import DeviceSources, SetPlanInput
from controller.planning.workload.layout import Layout, PodSlot

NO_TEMPLATE = "ResourceClaimTemplateNotFound"
_MNNVL_CLAIM = "mnnvl-claim"
_LISTS = ("initContainers", "containers")


class SharedClaim(NamedTuple):
    name: str
    template: ClaimTemplateSpec | None  # None while it is missing


@dataclass(frozen=True, slots=True)
class Devices:
    owner: ObjectMeta
    template: Template
    mnnvl_of_set: str
    sources: DeviceSources | None

    @property
    def problem(self) -> Cause | None:
        """What the cluster lacks for new pods."""
        if self.sources is None:
            return None
        for path, part in parts(self.template):
            for sharing in part.resource_sharing:
                if not self.sources.has_claims:
                    api = RESOURCE_CLAIM.api_version
                    return Cause("MissingCRD", f"{path}.resourceSharing: needs the API {api}")
                if self._template_of(sharing) is None:
                    lacks = f"there is no ResourceClaimTemplate {self._key_of(sharing)}"
                    held = "new pods are held until it exists"
                    return Cause(NO_TEMPLATE, f"{path}.resourceSharing: {lacks}; {held}")
        if not self.sources.has_compute_domains and any(map(self._group_of, self.template.cliques)):
            crd = f"{COMPUTE_DOMAIN.plural}.{COMPUTE_DOMAIN.group}"
            return Cause("MissingCRD", f"grove.io/mnnvl-group needs the CRD {crd}")
        return None

    def claims(self, slot: PodSlot, layout: Layout) -> Iterator[SharedClaim]:
        """A surge unit has an index of its own, and so its own claims under `PerReplica`."""
        clique, view = slot.member.template, slot.unit.component.view
        for each in self.template.resource_sharing:
            chosen = each.filter
            by_group = chosen and view.group and view.name in chosen.child_scaling_group_names
            if chosen is None or by_group or clique.name in chosen.child_clique_names:
                yield self._claim(each, self.owner.name, layout.plan.view.index)
        for shared in view.group.resource_sharing if view.group else ():
            if shared.filter is None or clique.name in shared.filter.child_clique_names:
                yield self._claim(shared, view.object_name, slot.unit.index)
        for own in clique.resource_sharing:
            yield self._claim(own, slot.member.clique, slot.index)

    def compute_domain(self, slot: PodSlot, layout: Layout) -> str:
        group = self._group_of(slot.member.template)
        return f"{layout.name}-{group}" if group else ""

    def added_to(self, spec: Json, slot: PodSlot, layout: Layout) -> Json:
        claims = [{"name": x.name, "resourceClaimName": x.name} for x in self.claims(slot, layout)]
        for_all, spec = [{"name": each["name"]} for each in claims], dict(spec)
        if domain := self.compute_domain(slot, layout):
            claims.append({"name": _MNNVL_CLAIM, "resourceClaimTemplateName": domain})
        for field in (each for each in _LISTS if claims and each in spec):
            spec[field] = [
                _claiming(
                    each, for_all + [{"name": _MNNVL_CLAIM}] * bool(domain and wants_gpus(each))
                )
                for each in spec[field]
            ]
        return (
            spec | {"resourceClaims": _joined(spec, "resourceClaims", claims)} if claims else spec
        )

    def _claim(self, sharing: Sharing, owner: str, index: int) -> SharedClaim:
        which = index if sharing.scope == "PerReplica" else "all"
        return SharedClaim(f"{owner}-{which}-{sharing.name}", self._template_of(sharing))

    def _key_of(self, sharing: Sharing) -> Key:
        return Key(sharing.namespace or self.owner.namespace, sharing.name)

    def _template_of(self, sharing: Sharing) -> ClaimTemplateSpec | None:
        for each in self.template.resource_claim_templates:
            if each.name == sharing.name:
                return each.template_spec
        found = self.sources.claim_template(self._key_of(sharing)) if self.sources else None
        return found.spec if found else None

    def _group_of(self, clique: CliqueTemplate) -> str:
        """A clique that has no GPUs is in no NVLink domain."""
        group, spec = mnnvl_group(self.template, clique, self.mnnvl_of_set), clique.spec.pod_spec
        containers = (each for field in _LISTS for each in spec.get(field) or ())
        return group if group and any(map(wants_gpus, containers)) else ""


def devices_of(inputs: SetPlanInput) -> Devices | None:
    """None for a set that shares nothing."""
    template, accepted = inputs.spec.template, inputs.status.accepted
    of_set = accepted.mnnvl_group if accepted else ""
    shares = any(part.resource_sharing for _, part in parts(template))
    if shares or any(mnnvl_group(template, each, of_set) for each in template.cliques):
        return Devices(inputs.owner, template, of_set, inputs.device_sources)
    return None


def _claiming(container: Json, claims: list[Json]) -> Json:
    resources = container.get("resources") or {}
    both = {"claims": _joined(resources, "claims", claims)}
    return container | {"resources": resources | both} if claims else container


def _joined(holder: Json, field: str, ours: list[Json]) -> list[Json]:
    names = {each["name"] for each in ours}
    return [*(each for each in holder.get(field) or () if each.get("name") not in names), *ours]
