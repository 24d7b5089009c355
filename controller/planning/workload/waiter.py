"""The init container that holds a pod back until the cliques that it starts after are ready."""

from dataclasses import dataclass

from controller.api import labels
from controller.api.core.quantity import parse_milli
from controller.kube.objects import Json

UNPRIVILEGED_USER = 65532  # the one that Tidegate's image runs as
_ENOUGH_CPU = "500m"
_KINDS = ("requests", "limits")
_MEMORY = {"memory": "32Mi"}
_SIGNAL_FOLDER = "/var/run/tidegate"
_SIGNAL_VOLUME = {
    "name": labels.STARTUP_WAITER,
    "downwardAPI": {
        "items": [
            {
                "path": "may-start",
                "fieldRef": {"fieldPath": f"metadata.annotations['{labels.MAY_START}']"},
            }
        ]
    },
}
# PID 1 ignores a signal that it has no handler for, and a deleted pod would keep its GPUs for its
# whole grace period. A shell runs the handler during `wait`, but not during a foreground command.
_SCRIPT = (
    "trap 'exit 143' TERM; "
    f"until grep -q true {_SIGNAL_FOLDER}/may-start; do sleep 1 & wait $!; done"
)


@dataclass(frozen=True, slots=True)
class Waiter:
    """Reads its own pod's annotation through the kubelet, so it needs no API access."""

    image: str = "tidegate:0.1.0"
    # None leaves the choice to the pod, the cluster or the image. OpenShift refuses a uid that it
    # did not assign, so one is named only for an image that may otherwise run as root.
    user: int | None = None

    def added_to(self, pod_spec: Json) -> Json:
        container = {
            "name": labels.STARTUP_WAITER,
            "image": self.image,
            "command": ["/bin/sh", "-c", _SCRIPT],
            "volumeMounts": [
                {"name": labels.STARTUP_WAITER, "mountPath": _SIGNAL_FOLDER, "readOnly": True}
            ],
            "resources": _resources(pod_spec),
            "securityContext": self._security_context(pod_spec),
        }
        return pod_spec | {
            "initContainers": [*pod_spec.get("initContainers", ()), container],
            "volumes": [*pod_spec.get("volumes", ()), _SIGNAL_VOLUME],
        }

    def _security_context(self, pod_spec: Json) -> Json:
        of_pod = pod_spec.get("securityContext")
        inherits_root = isinstance(of_pod, dict) and of_pod.get("runAsUser") == 0
        user = UNPRIVILEGED_USER if inherits_root else self.user
        return {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
            **({} if user is None else {"runAsUser": user}),
        }


def _resources(pod_spec: Json) -> Json:
    """The CPU of the pod's largest container, up to what a shell can use.

    A tiny limit slows the container's start by seconds, and having none would cost the pod its
    Guaranteed class or its place under a quota. This way the pod asks for no more than it did.
    """

    def cpu_of(container: Json) -> Json:
        given = container.get("resources", {})
        return {kind: given[kind]["cpu"] for kind in _KINDS if "cpu" in given.get(kind, ())}

    largest = max(
        map(cpu_of, pod_spec["containers"]),
        key=lambda cpu: max(map(parse_milli, cpu.values()), default=0),
    )
    cpu = {kind: {"cpu": min(each, _ENOUGH_CPU, key=parse_milli)} for kind, each in largest.items()}
    return {kind: cpu.get(kind, {}) | _MEMORY for kind in _KINDS}
