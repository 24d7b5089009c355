"""Healthy sets on a real node: startup order, pods' DNS names and a surge update."""

from controller.api import labels
from tests.harness.objects import condition, is_ready, label, name
from tests.node import pods
from tests.sets.manifests import SURGE_ONE, clique, group, pcs

LEADER = "$GROVE_PCSG_NAME-$GROVE_PCSG_INDEX-leader-0.$GROVE_HEADLESS_SERVICE"


def pod_of(world, clique_name):
    return world.pods({labels.CLIQUE: f"llm-0-{clique_name}"})[0]


def waiter(pod):
    return pod["status"]["initContainerStatuses"][0]["state"]


async def test_a_clique_waits_for_its_parent_and_stops_at_once_if_deleted_meanwhile(world):
    loading = pods.probed(f"serve; {pods.STAY_UP}")
    child = pods.healthy() | {"terminationGracePeriodSeconds": 3600}
    cliques = [clique("engine", pod=loading), clique("front", pod=child, startsAfter=["engine"])]
    await world.apply(pcs("llm", cliques, cliqueStartupType="CliqueStartupTypeExplicit"))
    await world.until(lambda: waiter(pod_of(world, "front"))["running"])
    await world.until(lambda: pod_of(world, "engine")["status"]["phase"] == "Running")
    first = pod_of(world, "front")

    # The time for which a CPU limit has held the waiter back.
    usage = await world.run_in(
        first, "cat", "/sys/fs/cgroup/cpu.stat", container=labels.STARTUP_WAITER
    )
    assert int(dict(map(str.split, usage.splitlines()))["throttled_usec"]) < 1_000_000
    assert "ReadinessProbeFailing" not in str(world.get("pcs", "llm")["status"])

    # The grace period is longer than any wait here, so only SIGTERM can end the pod.
    await world.delete("pod", name(first))
    await world.until(lambda: not world.pods(terminating=True)[2:] and pod_of(world, "front"))
    await world.until(lambda: waiter(pod_of(world, "front"))["running"])
    await world.holds(lambda: waiter(pod_of(world, "front"))["running"], seconds=5)

    await world.run_in(pod_of(world, "engine"), "touch", "/tmp/ready")
    await world.until(lambda: is_ready(world.get("pcs", "llm")))

    parent_ready = condition(pod_of(world, "engine"), "Ready")["lastTransitionTime"]
    (model,) = pod_of(world, "front")["status"]["containerStatuses"]
    assert model["state"]["running"]["startedAt"] >= parent_ready


def gang(version):
    """A worker is ready once it has reached its leader by name, and keeps the leader's answer."""
    leader = pods.probed(f"echo {version} $(hostname) > /tmp/ready; serve; {pods.STAY_UP}")
    join = f"until timeout 10 wget -O /tmp/reply http://{LEADER}:8080/ready; do sleep 2; done"
    worker = pods.probed(f"serve; {join}; mv /tmp/reply /tmp/ready; {pods.STAY_UP}")
    cliques = [clique("leader", pod=leader), clique("worker", pod=worker)]
    return pcs("llm", cliques, [group("model", ["leader", "worker"], update=SURGE_ONE)])


async def test_a_surge_update_keeps_a_gang_ready_and_new_workers_join_the_new_leader(world):
    async def joined():
        await world.until(lambda: is_ready(world.get("pcs", "llm")) and len(world.pods()) == 2)
        return await world.run_in(pod_of(world, "model-0-worker"), "cat", "/tmp/ready")

    await world.apply(gang("v1"))
    assert await joined() == "v1 llm-0-model-0-leader-0\n"

    world.promises.mark()
    await world.apply(gang("v2"))

    assert await joined() == "v2 llm-0-model-0-leader-0\n"
    assert world.promises.fewest_ready("llm-0-model") == 1
    assert world.promises.most_units("llm-0-model") == 2
    assert not any(label(pod, labels.SURGE) for pod in world.pods())
