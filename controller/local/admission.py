"""Why a kubelet refuses a pod that the scheduler gave it."""

from typing import NamedTuple

from controller.kube.objects import Json

# What a kubelet allows without `--allowed-unsafe-sysctls`.
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
}


class Rejection(NamedTuple):
    reason: str
    message: str

    def status(self, now: str) -> Json:
        """As a patch. A kubelet drops even the scheduler's condition."""
        return {
            "phase": "Failed",
            "reason": self.reason,
            "message": f"Pod was rejected: {self.message}",
            "startTime": now,
            "conditions": None,
        }


BROKEN_DEVICE = Rejection(
    "UnexpectedAdmissionError",
    "Allocate failed due to no healthy devices present; "
    "cannot allocate unhealthy devices nvidia.com/gpu, which is unexpected",
)


def forbidden_sysctl(pod: Json) -> Rejection | None:
    for sysctl in pod["spec"].get("securityContext", {}).get("sysctls", ()):
        if (name := sysctl["name"].replace("/", ".")) not in _SAFE_SYSCTLS:
            return Rejection("SysctlForbidden", f'forbidden sysctl: "{name}" not allowlisted')
    return None
