"""Runs an earlier release, unpacked from the repository's history, on its own manifests."""

import asyncio
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

from controller.local import programs
from controller.local.control_plane import ControlPlane
from tests.harness.audit import POLICY
from tests.harness.programs import Audited
from tests.harness.world import open_world

FORMAT_1 = "e57bc1c"
_GIT = ("git", "-C", Path(__file__).parents[2])


class NoHistory(Exception):
    pass


# The world's own programs are forks of a process that has imported today's code. These are not.
class OldController(Audited, programs.Controller):
    pass


class OldRouter(Audited, programs.Router):
    pass


def unpack(commit, folder):
    found = subprocess.run([*_GIT, "cat-file", "-e", f"{commit}^{{commit}}"], capture_output=True)
    if found.returncode:
        raise NoHistory(f"needs a full git clone, which has commit {commit}")
    archive = subprocess.check_output([*_GIT, "archive", commit, "controller", "manifests"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


@asynccontextmanager
async def world_of(checkout, extra_controllers=(), pod_network=None):
    """A started world whose CRDs, RBAC, controller and router are those of `checkout`."""
    with ControlPlane(
        manifests=checkout / "manifests", audit_policy=POLICY, extra_controllers=extra_controllers
    ) as plane:
        async with open_world(plane, pod_network=pod_network) as world:
            world.router = world.routers[0] = OldRouter(plane)
            world.controller = world.controllers[0] = OldController(plane, world.routers)
            world.controller.checkout = world.router.checkout = checkout
            await world.start(nodes=3, routers=1)
            for program in world.programs:
                assert Path(f"/proc/{program.pid}/cwd").resolve() == checkout.resolve()
            yield world


async def upgrade(world):
    """Moves the manifests and the stopped controller to today's. The router stays as it is."""
    await asyncio.to_thread(world.control_plane.install_manifests)
    world.controller = world.add_controller()
    await world.controller.start()
