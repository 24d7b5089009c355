"""Racks for simulated nodes, and the ClusterTopologyBinding that names them."""

from controller.kube.objects import Json

RACK = "topology.kubernetes.io/rack"
BINDING: Json = {
    "apiVersion": "grove.io/v1alpha1",
    "kind": "ClusterTopologyBinding",
    "metadata": {"name": "local"},
    "spec": {
        "levels": [
            {"domain": "rack", "key": RACK},
            {"domain": "host", "key": "kubernetes.io/hostname"},
        ]
    },
}


def rack_sizes(nodes: int, racks: int) -> dict[str, int]:
    """By name, as even as they can be."""
    return {f"r{n}": nodes // racks + (n < nodes % racks) for n in range(racks)}
