"""Pod specs of busybox that behave, or fail, as model servers do."""

from tests.node.images import BUSYBOX

# A container's first process ignores SIGTERM unless it has a handler.
STAY_UP = "trap 'exit 0' TERM; sleep 86400 & wait"
FATAL_LINE = "FATAL: CUDA out of memory"


def container(script, name="model", **fields):
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], **fields}


def running(script, **fields):
    return {"containers": [container(script, **fields)]}


def probed(script, **fields):
    """Ready while the file /tmp/ready exists, once the script has called `serve`."""
    probe = {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 2, "timeoutSeconds": 10}
    serve = "serve() { httpd -p 8080 -h /tmp; }"
    return running(f"{serve}; {script}", readinessProbe=probe, **fields)


def healthy(version="v1"):
    return probed(f"echo {version} > /tmp/ready; serve; {STAY_UP}")


def logs_then_crashes(**fields):
    lines = 'for i in $(seq 40); do echo "INFO loading shard $i of 40"; done'
    return probed(f"{lines}; echo '{FATAL_LINE}'; exit 1", **fields)


def out_of_memory():
    return probed("sleep 2; exec tail /dev/zero", resources={"limits": {"memory": "32Mi"}})


def fills_its_disk(then=STAY_UP):
    script = f"dd if=/dev/zero of=/tmp/weights bs=1M count=8; {then}"
    return probed(script, resources={"limits": {"ephemeral-storage": "2Mi"}})


def cannot_be_pulled():
    return probed(STAY_UP, image="registry.invalid/model:v2")


def rejected():
    sysctl = {"name": "net.core.somaxconn", "value": "1024"}
    return healthy() | {"securityContext": {"sysctls": [sysctl]}}


def lacks_a_secret():
    spec = probed(STAY_UP, volumeMounts=[{"name": "token", "mountPath": "/token"}])
    return spec | {"volumes": [{"name": "token", "secret": {"secretName": "hub-token"}}]}
