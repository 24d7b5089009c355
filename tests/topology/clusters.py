"""Small random clusters and gangs, as an API server takes them and as the fit sees them."""

from dataclasses import dataclass

import msgspec

from controller.api.core.builtin import Node
from controller.api.core.demand import Subject
from controller.api.core.pod import decode_pod
from controller.api.core.volume_claim import PersistentVolume, VolumeClaim
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.fit import FreeCapacity
from controller.planning.placement.topology import place
from controller.planning.placement.volumes import BoundVolumes

GPU = "nvidia.com/gpu"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@dataclass
class Trial:
    """Its label keys are its own, so that many can share one cluster."""

    name: str
    namespace: str
    nodes: list
    tenants: list
    gang: list
    storage: list  # volumes and their claims

    def placement(self):
        def of(kind, type):
            return [msgspec.convert(x, type) for x in self.storage if x["kind"] == kind]

        claims = of("PersistentVolumeClaim", VolumeClaim)
        capacity = Capacity(BoundVolumes.of(claims, of("PersistentVolume", PersistentVolume)))
        for node in self.nodes:
            capacity.set_node(msgspec.convert(node, Node))
        for tenant in self.tenants:
            metadata = tenant["metadata"] | {"uid": tenant["metadata"]["name"]}
            capacity.set_pod(decode_pod(msgspec.json.encode(tenant | {"metadata": metadata})))
        pods = [decode_pod(msgspec.json.encode(each)) for each in self.gang]
        demands = [
            x.demand._replace(subject=Subject(self.namespace, x.metadata.labels)) for x in pods
        ]
        demands = [capacity.volumes.applied_to(each) for each in demands]
        return place(FreeCapacity(capacity, demands), demands)


def random_trial(chance, name, namespace="ml", spread_policies=("Honor", "Ignore")):
    host, zone = f"{name}-host", f"{name}-zone"

    def term(key):
        return {"topologyKey": key, "labelSelector": {"matchLabels": {name: chance.choice("ab")}}}

    def pod(pod_name, app, gpus, rules):
        main = {"name": "main", "image": "model:v1", "resources": {"limits": {GPU: gpus}}}
        spec = {"containers": [main | rules.get("main", {})], "nodeSelector": {"trial": name}}
        metadata = {"name": pod_name, "namespace": namespace, "labels": {name: app}}
        spec |= {key: value for key, value in rules.items() if key != "main"}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def rules(*, placed):
        found, affinity = {}, {}
        if chance.random() < 0.25:
            affinity["podAntiAffinity"] = {REQUIRED: [term(chance.choice([host, host, zone]))]}
        if chance.random() < 0.2:
            port = {"containerPort": 80, "hostPort": chance.choice([80, 81])}
            found["main"] = {"ports": [port]}
        if not placed and chance.random() < 0.3:
            affinity["podAffinity"] = {REQUIRED: [term(chance.choice([host, zone, zone]))]}
        if not placed and chance.random() < 0.3:
            spread = term(chance.choice([host, zone])) | {"whenUnsatisfiable": "DoNotSchedule"}
            spread |= {"maxSkew": 1, "nodeAffinityPolicy": chance.choice(spread_policies)}
            found["topologySpreadConstraints"] = [spread]
        if not placed and chance.random() < 0.15:
            found["volumes"] = [{"name": "v", "persistentVolumeClaim": {"claimName": name}}]
        return found | ({"affinity": affinity} if affinity else {})

    nodes, tenants, gang = [], [], []
    for number in range(chance.randint(2, 4)):
        node = f"{name}-{number}"
        keys = {"trial": name, host: node}
        keys |= {zone: chance.choice("xy")} if chance.random() < 0.9 else {}
        room = {"allocatable": {GPU: str(chance.choice([4, 8])), "pods": "20"}}
        nodes.append({"metadata": {"name": node, "labels": keys}, "status": room})
        if chance.random() < 0.5:
            own = rules(placed=True) | {"nodeName": node}
            tenants.append(pod(f"{node}-tenant", chance.choice("abc"), chance.randint(1, 3), own))
    for clique in range(chance.randint(1, 2)):
        shape = chance.choice("ab"), chance.randint(1, 4), rules(placed=False)
        gang += [pod(f"{name}-c{clique}-{n}", *shape) for n in range(chance.randint(1, 2))]
    return Trial(name, namespace, nodes, tenants, gang, _storage(name, namespace, zone))


def _storage(name, namespace, zone):
    there = {"matchExpressions": [{"key": zone, "operator": "In", "values": ["x"]}]}
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
    volume = {"capacity": size, "hostPath": {"path": "/data"}, **modes}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [there]}}
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    claim = {"volumeName": f"{namespace}-{name}", "resources": {"requests": size}, **modes}
    return [
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": claim["volumeName"]},
            "spec": volume,
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "namespace": namespace, **bound},
            "spec": claim,
        },
    ]
