"""The control plane that the tests of one pytest process share."""

from controller.local import tools
from controller.local.children import Child
from controller.local.control_plane import ControlPlane
from tests.harness.audit import POLICY


class SharedPlane(ControlPlane):
    """Its API server collects garbage less often, which trades memory for CPU."""

    def __init__(self):
        super().__init__(audit_policy=POLICY)

    def _spawn(self, program):
        if program != "kube-apiserver":
            super()._spawn(program)
            return
        command = [tools.KUBERNETES_SERVER.prefix / "bin" / program, *self._flags(program)]
        log = self.folder / f"{program}.log"
        # etcd's socket is named relative to the working folder.
        self._children[program] = Child(command, log, env={"GOGC": "400"}, cwd=self._etcd_folder)
