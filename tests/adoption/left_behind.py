"""The objects that another operator leaves.

An owner's UID here is only a key. `install` replaces it with the one that the API server gives.
"""

import copy
from pathlib import Path

import pytest
import yaml

from tests.harness.objects import is_ready, name
from tests.sets.manifests import clique, group, pcs

RECORDED = Path(__file__).parents[3] / "shared" / "samples" / "running"
needs_recordings = pytest.mark.skipif(
    not RECORDED.is_dir(), reason="the recorded objects are not in ../shared"
)

MANAGED_BY = "app.kubernetes.io/managed-by"
PART_OF = "app.kubernetes.io/part-of"
HASH = "grove.io/pod-template-hash"
LWS = "leaderworkerset.sigs.k8s.io/"
ADOPT = {"tidegate.io/adopt": "true"}
GROVE = "grove.io/v1alpha1"
_SERVERS_OWN = ("uid", "resourceVersion", "creationTimestamp", "generation", "namespace")


def recorded(operator):
    """With a stand-in for the token that Grove's init container mounts, which is not recorded."""
    objects = yaml.safe_load_all((RECORDED / f"{operator}.yaml").read_text())
    return [made("v1", "Secret", "llm-ic-sat", None, {}), *objects]


def find(objects, kind, called):
    """A pod goes by its hostname."""
    of_kind = (each for each in objects if each["kind"] == kind)
    return next(x for x in of_kind if x.get("spec", {}).get("hostname", name(x)) == called)


def made(api_version, kind, called, owner, labels, **fields):
    metadata = {"name": called, "uid": f"{kind}/{called}", "labels": dict(labels)}
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")}
        reference |= {"name": name(owner), "uid": owner["metadata"]["uid"], "controller": True}
        metadata["ownerReferences"] = [reference]
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **copy.deepcopy(fields)}


def grove_manifest(image="model:v1"):
    scaling = {"minReplicas": 2, "maxReplicas": 5}
    front = clique("front", image, replicas=2, autoScalingConfig=scaling)
    front["spec"]["podSpec"]["containers"][0]["ports"] = [{"containerPort": 8080}]
    members = [clique("lead", image, gpus=4), clique("work", image, gpus=4)]
    return pcs("llm", [front, *members], [group("model", ["lead", "work"])])


def left_by_grove():
    """Its `front` is scaled from 2 to 3, and its `model` from 1 to 2."""
    owner = made(GROVE, "PodCliqueSet", "llm", None, {}, spec=grove_manifest()["spec"])
    owner["status"] = {"currentGenerationHash": "groves-own", "observedGeneration": 1}
    templates = {each["name"]: each["spec"] for each in owner["spec"]["template"]["cliques"]}
    for spec in templates.values():  # as its webhook and CRD do
        spec["minAvailable"] = spec["replicas"]
        spec["podSpec"] |= {"restartPolicy": "Always", "terminationGracePeriodSeconds": 30}
        for container in spec["podSpec"]["containers"]:
            container.setdefault("resources", {})
            for port in container.get("ports", ()):
                port["protocol"] = "TCP"
    of_set = {MANAGED_BY: "grove-operator", PART_OF: "llm"}
    common = of_set | {"grove.io/podcliqueset-replica-index": "0"}
    counts = {"cliqueNames": ["lead", "work"], "replicas": 2, "minAvailable": 1}
    model = made(GROVE, "PodCliqueScalingGroup", "llm-0-model", owner, common, spec=counts)
    front = templates["front"] | {"replicas": 3}
    in_base = common | {"grove.io/podgang": "llm-0", HASH: "1"}
    cliques = [made(GROVE, "PodClique", "llm-0-front", owner, in_base, spec=front)]
    for index, gang in enumerate(("llm-0", "llm-0-model-0")):
        labels = in_base | {"grove.io/podgang": gang, "grove.io/podcliquescalinggroup": name(model)}
        labels["grove.io/podcliquescalinggroup-replica-index"] = str(index)
        for member in ("lead", "work"):
            called = f"llm-0-model-{index}-{member}"
            cliques.append(made(GROVE, "PodClique", called, model, labels, spec=templates[member]))
            size = {"name": "GROVE_PCSG_TEMPLATE_NUM_PODS", "value": "2"}
            cliques[-1]["spec"]["podSpec"]["containers"][0]["env"] = [size]
    for each in (owner, model, *cliques):
        each["metadata"]["finalizers"] = [f"grove.io/{each['kind'].lower()}.grove.io"]
    gangs = [
        made("scheduler.grove.io/v1alpha1", "PodGang", each, owner, of_set, spec={"podgroups": []})
        for each in ("llm-0", "llm-0-model-0")
    ]
    headless = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": common}
    target = {"apiVersion": GROVE, "kind": "PodClique", "name": "llm-0-front"}
    scaling = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 5}
    return [
        owner,
        model,
        *cliques,
        *gangs,
        made("v1", "Service", "llm-0", owner, common, spec=headless),
        made(
            "autoscaling/v2", "HorizontalPodAutoscaler", target["name"], owner, of_set, spec=scaling
        ),
        *(_grove_pod(each, at) for each in cliques for at in range(each["spec"]["replicas"])),
    ]


def _grove_pod(owner, index):
    labels = owner["metadata"]["labels"] | {"grove.io/podclique": name(owner)}
    labels["grove.io/podclique-pod-index"] = str(index)
    spec = owner["spec"]["podSpec"] | {"hostname": f"{name(owner)}-{index}", "subdomain": "llm-0"}
    return made("v1", "Pod", f"{name(owner)}-x{index}", owner, labels, spec=spec)


def left_by_leader_worker_set(manifest):
    called, spec = name(manifest), manifest["spec"]
    template = spec["leaderWorkerTemplate"]
    owner = made(manifest["apiVersion"], manifest["kind"], called, None, {}, spec=spec)
    named = {LWS + "name": called}
    revised = named | {LWS + "template-revision-hash": "1"}
    stored = {"spec": {"leaderWorkerTemplate": template | {"$patch": "replace"}}}
    headless = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": named}
    objects = [
        owner,
        made(
            "apps/v1", "ControllerRevision", f"{called}-1", owner, revised, data=stored, revision=1
        ),
        made("v1", "Service", called, owner, named, spec=headless),
    ]

    def stateful_set(stem, its_owner, selector, first, count):
        pods = copy.deepcopy(template["workerTemplate"])
        pods["metadata"]["labels"] |= revised | selector
        fields = {"selector": {"matchLabels": named | selector}, "template": pods}
        fields |= {"replicas": count, "ordinals": {"start": first}, "serviceName": called}
        objects.append(made("apps/v1", "StatefulSet", stem, its_owner, revised, spec=fields))
        return objects[-1]

    def pod(its_owner, ordinal, group_index, rank):
        hostname, pods = f"{name(its_owner)}-{ordinal}", its_owner["spec"]["template"]
        labels = {LWS + "group-index": str(group_index), LWS + "worker-index": str(rank)}
        labels |= pods["metadata"]["labels"]
        pod_spec = pods["spec"] | {"hostname": hostname, "subdomain": called}
        objects.append(made("v1", "Pod", hostname, its_owner, labels, spec=pod_spec))
        notes = manifest["metadata"].get("annotations", {}) | {LWS + "size": str(template["size"])}
        objects[-1]["metadata"]["annotations"] = notes
        return objects[-1]

    leaders = stateful_set(called, owner, {LWS + "worker-index": "0"}, 0, spec["replicas"])
    for index in range(spec["replicas"]):
        leader, in_group = pod(leaders, index, index, 0), {LWS + "group-index": str(index)}
        workers = stateful_set(name(leader), leader, in_group, 1, template["size"] - 1)
        for rank in range(1, template["size"]):
            pod(workers, rank, index, rank)
    return objects


async def install(world, objects, namespace=None):
    """Creates them, owners first, and returns the pods once they are ready."""
    namespace, uids, waiting = namespace or world.namespace, {}, copy.deepcopy(objects)
    while waiting:
        obj = next(each for each in waiting if all(x["uid"] in uids for x in _owners(each)))
        waiting.remove(obj)
        for reference in _owners(obj):
            reference["uid"] = uids[reference["uid"]]
        uid, status = obj["metadata"]["uid"], obj.pop("status", None)
        kept = {key: each for key, each in obj["metadata"].items() if key not in _SERVERS_OWN}
        obj["metadata"] = kept | {"namespace": namespace}
        obj.get("spec", {}).pop("nodeName", None)
        uids[uid] = (await world.create(obj))["metadata"]["uid"]
        if status and "." in obj["apiVersion"]:
            patch = {"status": status}
            await world.patch(
                obj["kind"], name(obj), patch, subresource="status", namespace=namespace
            )
    await world.until(lambda: all(map(is_ready, world.pods(namespace=namespace))))
    return world.pods(namespace=namespace)


def _owners(obj):
    return obj["metadata"].get("ownerReferences", ())
