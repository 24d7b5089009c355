"""What a request to the API server can raise."""

import re
from typing import NamedTuple

import msgspec

from controller.kube.objects import Model, ObjectMeta


class KubeError(Exception):
    """Base of every error in talking to the cluster."""


class Cause(NamedTuple):
    field: str
    message: str


class ApiError(KubeError):
    """The server refused the request, so a write did not happen."""

    def __init__(
        self, status: int, reason: str, message: str, causes: tuple[Cause, ...] = ()
    ) -> None:
        super().__init__(status, reason, message, causes)
        self.status = status
        self.reason = reason
        self.message = message
        self.causes = causes

    def __str__(self) -> str:
        return self.message or f"{self.status} {self.reason}".strip()


class NotFound(ApiError):
    """The object, its namespace or its kind does not exist."""


class Conflict(ApiError):
    """The object changed or was replaced since it was read."""


class AlreadyExists(ApiError):
    """The name is taken."""


class Gone(ApiError):
    """The server can't continue from that resourceVersion or page token: list again."""


class Forbidden(ApiError):
    """RBAC, a quota or an admission policy said no."""


class Invalid(ApiError):
    """The request itself is wrong (400 or 422), and sending it again won't help."""

    @property
    def unknown_fields(self) -> list[str]:
        """Strict validation names them only in its message."""
        return re.findall(r'unknown field "([^"]*)"', self.message)


class Denied(Invalid):
    """An admission policy or webhook said no, with 400 or 422. It may say yes later."""


class Unavailable(KubeError):
    """A transport error, a timeout or a 5xx. A write may have happened, or may yet happen."""


class Undecodable(KubeError):
    """The request succeeded, but the object in the reply does not fit its type."""


class NotLeader(KubeError):
    """The write was not sent, because this process does not hold the Lease."""


class Foreign(KubeError):
    """The name that we wanted belongs to an object with another owner, or with none."""

    def __init__(self, metadata: ObjectMeta) -> None:
        super().__init__(metadata)
        self.metadata = metadata

    def __str__(self) -> str:
        owner = self.metadata.controller
        held = f"belongs to {owner.kind} {owner.name} ({owner.uid})" if owner else "has no owner"
        return f"{self.metadata.key} already exists and {held}"


class _Cause(Model, frozen=True):
    reason: str = ""
    field: str = ""
    message: str = ""


class _Details(Model, frozen=True):
    causes: tuple[_Cause, ...] = ()


class _Status(Model, frozen=True):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details = _Details()


_BY_STATUS = {400: Invalid, 403: Forbidden, 404: NotFound, 409: Conflict, 410: Gone, 422: Invalid}
# Only the message tells admission's refusal from validation's. A policy's default code is 422,
# and a webhook's is 400.
_DENIAL = re.compile(r'admission webhook "[^"]*" denied the request|\S+( "[^"]*")? is forbidden: ')


def error_from(body: bytes, status: int = 0) -> KubeError:
    """The error that a reply stands for. A watch's ERROR event has its status in the body only."""
    try:
        reply = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeDecodeError):  # proxies answer in text or HTML
        reply = _Status(message=" ".join(body[:300].decode(errors="replace").split()))
    status = status or reply.code or 500
    causes = tuple(Cause(cause.field, cause.message) for cause in reply.details.causes)
    if any(cause.reason == "ResourceVersionTooLarge" for cause in reply.details.causes):
        return Gone(status, reply.reason, reply.message, causes)
    if status >= 500:
        return Unavailable(f"the API server answered {status}: {reply.message or 'no reason'}")
    kind = AlreadyExists if reply.reason == "AlreadyExists" else _BY_STATUS.get(status, ApiError)
    if kind is Invalid and _DENIAL.match(reply.message):
        kind = Denied
    return kind(status, reply.reason, reply.message, causes)
