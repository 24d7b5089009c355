"""Reads the API server's audit log: its own record of who did what, which no client can skew."""

import json
from datetime import datetime
from typing import NamedTuple

from controller.local.control_plane import ADMINISTRATOR, SYSTEM_NAMESPACE

CONTROLLER_USER = f"system:serviceaccount:{SYSTEM_NAMESPACE}:tidegate-controller"
ROUTER_USER = f"system:serviceaccount:{SYSTEM_NAMESPACE}:tidegate-router"

_DELETIONS = {
    "level": "RequestResponse",  # the response holds the UIDs
    "resources": [
        {"group": "", "resources": ["pods"]},
        {"group": "grove.io", "resources": ["podcliques", "podcliquescalinggroups"]},
    ],
}
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "omitManagedFields": True,
    "rules": [
        {"level": "Metadata", "users": [CONTROLLER_USER, ROUTER_USER]},
        {**_DELETIONS, "verbs": ["delete"], "users": [ADMINISTRATOR]},
        {**_DELETIONS, "verbs": ["deletecollection"]},  # also that of a deleted namespace
    ],
}
_WRITES = {"create", "update", "patch", "delete", "deletecollection"}


class Request(NamedTuple):
    verb: str
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int


class AuditLog:
    """The entries made since this object was."""

    def __init__(self, plane):
        self._plane = plane
        self._path = path = plane.audit_log
        self._offset = path.stat().st_size if path.exists() else 0
        self._writes = []
        self._refusals = []
        self._deleted = set()

    def writes(self):
        """What the controller wrote, or tried to, apart from its Lease and dry runs."""
        self._read()
        return list(self._writes)

    def refusals(self):
        """What RBAC kept the controller or the router from doing.

        An API server that is starting refuses everyone until it has read the roles.
        """
        self._read()
        real = (
            text
            for at, text in self._refusals
            if not any(began <= at <= ready for began, ready in self._plane.warm_ups)
        )
        return list(dict.fromkeys(real))

    def deleted_by_test(self):
        """UIDs of pods, PodCliques and PodCliqueScalingGroups."""
        self._read()
        return self._deleted

    def _read(self):
        if not self._path.exists():
            return
        with self._path.open("rb") as log:
            log.seek(self._offset)
            complete = log.read().rpartition(b"\n")[0]
        if complete:
            self._offset += len(complete) + 1
        for line in complete.splitlines():
            try:
                entry = json.loads(line)
            except ValueError:
                continue  # cut short by a kill of the API server
            self._note(entry)

    def _note(self, entry):
        user = entry["user"].get("username")
        if user not in (CONTROLLER_USER, ROUTER_USER):
            body = entry.get("responseObject") or {}
            for each in body.get("items") or [body]:
                self._deleted.add(
                    each.get("metadata", {}).get("uid") or each.get("details", {}).get("uid")
                )
            return
        target, status = entry.get("objectRef", {}), entry.get("responseStatus", {})
        names = (target.get(key, "") for key in ("resource", "subresource", "namespace", "name"))
        request = Request(entry["verb"], *names, status.get("code", 0))
        denied = entry.get("annotations", {}).get("authorization.k8s.io/decision") == "forbid"
        message = status.get("message", "")
        if denied or (request.code == 403 and "ownerRef" in message):
            at = datetime.fromisoformat(entry["requestReceivedTimestamp"]).timestamp()
            self._refusals.append((at, f"{user}: {message or request}"))
        real = request.resource != "leases" and "dryRun=" not in entry["requestURI"]
        if user == CONTROLLER_USER and request.verb in _WRITES and real:
            self._writes.append(request)
