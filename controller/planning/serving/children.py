"""A KFService's PodCliqueSets and Services, and the patches that keep them as planned."""

from collections.abc import Sequence

import msgspec

from controller.api import labels
from controller.api.core.builtin import Service
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.kfservice.routing import GRPC_PORT, ROUTER_NAME
from controller.api.kfservice.service import KFSERVICE, ModelSpec
from controller.api.kfservice.status import AcceptedSpec
from controller.kube.objects import Json, ObjectMeta
from controller.planning.serving.observed import ServeAnnotation, serving_of, wanted_indices
from controller.planning.serving.revisions import MODEL_CLIQUE, inherited_by_children
from controller.planning.serving.templates import port_of

_Keys = dict[str, dict[str, str]]  # "labels" and "annotations"


def service_names(service: ObjectMeta) -> tuple[str, str]:
    return service.name, f"{service.name}-canary"


def router_host(namespace: str, cluster_domain: str) -> str:
    return f"{ROUTER_NAME}.{namespace}.svc.{cluster_domain}"


def router_service(service: ObjectMeta, name: str, router: str) -> Json:
    return {"metadata": child_metadata(service, name), "spec": alias_spec(router)}


def alias_spec(router: str) -> Json:
    """An alias, so that the request's Host still says which KFService it is for."""
    return {
        "type": "ExternalName",
        "externalName": router,
        "ports": [{"name": "http", "port": 80}, {"name": "grpc", "port": GRPC_PORT}],
    }


def repoint(alias: Service, router: str) -> list[Json]:
    """The router's name changes with its namespace and with the cluster's domain."""
    stale = alias.spec.external_name not in ("", router)
    return [_put("/spec/externalName", router)] if stale else []


def revision_set(service: ObjectMeta, name: str, model: ModelSpec, template: Json) -> Json:
    """With one replica. `sized` gives it its real count."""
    clique = model.gang.serve.clique if model.gang else MODEL_CLIQUE
    serving = ServeAnnotation(clique, port_of(model, template), gang=bool(model.gang))
    metadata = child_metadata(service, name)
    metadata["annotations"][labels.SERVE] = msgspec.json.encode(serving).decode()
    return {"metadata": metadata, "spec": {"replicas": 1, "template": template}}


def sized(body: Json, replicas: int) -> Json:
    spec = body["spec"]
    if serving_of(body["metadata"]["annotations"]).gang or not replicas:
        return body | {"spec": spec | {"replicas": replicas}}
    [clique] = spec["template"]["cliques"]
    cliques = [clique | {"spec": clique["spec"] | {"replicas": replicas}}]
    return body | {"spec": spec | {"template": spec["template"] | {"cliques": cliques}}}


def resize(owner: PodCliqueSet, indices: Sequence[int]) -> list[Json]:
    """A JSON patch, as a merge patch would have to repeat the pod templates."""
    gang = serving_of(owner.metadata.annotations).gang
    set_replicas = len(indices) if gang else min(1, len(indices))
    if wanted_indices(owner, gang=gang) == list(indices) and owner.spec.replicas == set_replicas:
        return []
    operations = [_put("/spec/replicas", set_replicas)]
    if not gang:
        operations.append(_put("/spec/template/cliques/0/spec/replicas", max(1, len(indices))))
    vacant = ",".join(map(str, sorted(set(range(max(indices, default=0))) - set(indices))))
    key = labels.VACANT_REPLICAS if gang else labels.VACANT_PODS
    present = owner.metadata.annotations
    return operations + _edits("annotations", present, {key: vacant} if vacant else {}, [key])


def follow_settings(owner: PodCliqueSet, spec: AcceptedSpec, model: ModelSpec | None) -> list[Json]:
    """Those that make no new revision. `model` is the revision's, while the spec has it."""
    key, present = labels.HOLD_EVICTIONS, owner.metadata.annotations
    wanted = {key: "true"} if spec.rollout.moves_for_drains else {}
    if spec.routing.drain_timeout:
        wanted[labels.DRAIN_TIMEOUT] = spec.routing.drain_timeout
    operations = _edits("annotations", present, wanted, [key, labels.DRAIN_TIMEOUT])
    if model and model.gang:
        live, written = owner.spec.template, model.gang.template
        if live.restart_policy != written.restart_policy:
            operations.append(_put("/spec/template/restartPolicy", written.restart_policy))
        policies = {each.name: each.restart_policy for each in written.pod_clique_scaling_groups}
        for position, group in enumerate(live.pod_clique_scaling_groups):
            if group.restart_policy != (policy := policies.get(group.name, "None")):
                path = f"/spec/template/podCliqueScalingGroups/{position}/restartPolicy"
                operations.append(_put(path, policy))
    return operations


def relabel(service: ObjectMeta, child: ObjectMeta) -> list[Json]:
    """Keys that others put on the child stay. Its INHERITED annotation says which were ours."""
    try:
        earlier = msgspec.json.decode(child.annotations.get(labels.INHERITED, "{}"), type=_Keys)
    except msgspec.DecodeError:
        earlier = {}
    wanted = _own_keys(service)
    return [
        operation
        for part, present in (("labels", child.labels), ("annotations", child.annotations))
        for operation in _edits(part, present, wanted[part], list(earlier.get(part, ())))
    ]


def encode_inherited(service: ObjectMeta) -> str:
    return msgspec.json.encode(inherited_by_children(service)).decode()


def _own_keys(service: ObjectMeta) -> _Keys:
    keys = inherited_by_children(service)
    return {
        "labels": keys["labels"] | {labels.MANAGED_BY: labels.MANAGER},
        "annotations": keys["annotations"] | {labels.INHERITED: encode_inherited(service)},
    }


def child_metadata(service: ObjectMeta, name: str) -> Json:
    owners = [KFSERVICE.owner_reference(service)]
    identity = {"name": name, "namespace": service.namespace, "ownerReferences": owners}
    return {**identity, **_own_keys(service)}


def _edits(
    part: str, present: dict[str, str], wanted: dict[str, str], removable: list[str]
) -> list[Json]:
    if not present:
        return [_put(f"/metadata/{part}", wanted)] if wanted else []

    def path(key: str) -> str:
        return f"/metadata/{part}/{key.replace('~', '~0').replace('/', '~1')}"

    stale = [key for key in removable if key in present and key not in wanted]
    changed = [key for key, value in wanted.items() if present.get(key) != value]
    removals: list[Json] = [{"op": "remove", "path": path(key)} for key in stale]
    return removals + [_put(path(key), wanted[key]) for key in changed]


def _put(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}
