"""Runs the CLI as a person would, and checks what holds for all of its output."""

import asyncio
import json

import yaml

from controller.local.control_plane import manifests_folder
from controller.local.programs import local_environment
from tests.harness.forked import run_tidegate

EXAMPLES = manifests_folder() / "examples"
READ = ["get", "list"]
NAMESPACED = [
    {"apiGroups": ["grove.io", "serving.kubeflow.org"], "resources": ["*"], "verbs": READ},
    {"apiGroups": ["", "apps"], "resources": ["pods", "controllerrevisions"], "verbs": READ},
]
STEER = [NAMESPACED[0] | {"verbs": ["patch"]}]
ROOM = [
    {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]},
    {"apiGroups": ["scheduling.k8s.io"], "resources": ["priorityclasses"], "verbs": ["list"]},
]


def environment(**more):
    """No kubeconfig, unless the test names one."""
    return {**local_environment(), "KUBECONFIG": "/nonexistent/kubeconfig", **more}


def tidegate(*arguments, stdin=""):
    return run_tidegate(*arguments, env=environment(), stdin=stdin)


class Cli:
    """Its kubeconfig's namespace is not the world's, so every call also tests `-n`."""

    def __init__(self, world, kubeconfig=None):
        self.flags = ["-n", world.namespace]
        self.flags += ["--kubeconfig", kubeconfig or world.control_plane.kubeconfig]

    async def __call__(self, *arguments, code=0, stdin=""):
        """What it printed, with each run of white space as one space."""
        done = await self._run(arguments, code, stdin)
        for line in done.stdout.splitlines():
            assert line.isprintable(), line
            assert len(line) <= 80 or "--kubeconfig" in line, line
        return " ".join((done.stdout + done.stderr).split())

    async def json(self, *arguments, code=0, stdin=""):
        return json.loads((await self._run([*arguments, "-o", "json"], code, stdin)).stdout)

    async def plan(self, manifest, code=0):
        plans = await self.json("plan", "-f", "-", code=code, stdin=yaml.safe_dump(manifest))
        [plan] = plans["items"]
        return plan

    async def _run(self, arguments, code, stdin):
        done = await asyncio.to_thread(tidegate, *self.flags, *arguments, stdin=stdin)
        print(f"$ tidegate {' '.join(map(str, arguments))}\n{done.stdout}{done.stderr}")
        assert done.returncode == code
        assert "Traceback" not in done.stderr
        return done


async def reader(world, *, sees_room=True, steers=False):
    """The CLI under an account that has only the rights that docs/cli.md lists."""
    name = f"{world.namespace}-{'planner' if sees_room else 'reader'}"
    await world.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    subject = {"kind": "ServiceAccount", "name": name, "namespace": world.namespace}
    for kind, rules in [
        ("Role", NAMESPACED + STEER * steers),
        *[("ClusterRole", ROOM)] * sees_room,
    ]:
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
        await world.create(head | {"kind": kind, "rules": rules})
        await world.create(
            head | {"kind": f"{kind}Binding", "roleRef": role, "subjects": [subject]}
        )
    plane = world.control_plane
    return Cli(world, await asyncio.to_thread(plane.kubeconfig_for, name, world.namespace))
