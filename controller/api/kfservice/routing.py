"""What the controller and the routers tell each other.

The controller writes a `Routing` into a KFService's `status.routing`, and the routers obey it.
The routers answer with a stream of `Report`s, which the controller pulls from their admin ports.
"""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from controller.api.kfservice.routing_spec import Affinity, Warmup
from controller.api.kfservice.trial import Counts
from controller.api.times import to_seconds
from controller.kube.objects import Key, Model, ObjectMeta, Resource

ROUTER_NAME = "tidegate-router"  # of its Service, and its pods' app.kubernetes.io/name
ADMIN_PORT = 8082
GRPC_PORT = 9000  # of its Service
REPORTS_PATH = "/reports"
MAX_CALLERS = 20_000  # that one comparison judges, under a sticky header
HEARTBEAT_SECONDS = 5.0  # the longest that a router leaves its stream of reports silent

# A gateway that has already split the traffic names the revision it chose. The router honours
# that only among the weighted targets of the service in Host, and never forwards the header.
REVISION_HEADER = "Tidegate-Revision"


class Target(Model, frozen=True):
    """A revision that may be sent requests."""

    revision: Annotated[str, Meta(description="Name of the revision's PodCliqueSet.")]
    uid: Annotated[str, Meta(description="UID of that PodCliqueSet.")]
    weight: Annotated[
        int,
        Meta(ge=0, description="Its share of the shared address is this over the sum of weights."),
    ]
    port: Annotated[int, Meta(ge=1, le=65535, description="Port on which its pods serve.")]
    clique: Annotated[
        str, Meta(description="Name, in the set's template, of the clique whose pods serve.")
    ]
    gang: Annotated[
        bool,
        Meta(description="A pod takes requests only while its whole set replica is available."),
    ] = False
    fallback: Annotated[
        str,
        Meta(
            description="Another target's revision. It takes this one's share and held requests "
            "while this one has no usable pod and is failing, not merely at zero or starting. "
            "Requests to the canary address never fall back."
        ),
    ] = ""


class Comparison(Model, frozen=True):
    """Two targets whose replies the routers count side by side."""

    id: Annotated[str, Meta(description="What to label the counts with.")]
    new: Annotated[str, Meta(description="The revision on trial.")]
    old: Annotated[str, Meta(description="The one that it is held against.")]
    judged: Annotated[
        bool, Meta(description="A verdict depends on it, so requests are assigned by chance.")
    ] = False
    mirror: Annotated[
        int, Meta(description="The percent of the old one's requests to copy to the new one.")
    ] = 0
    max_slowdown: Annotated[float, Meta(description="As in spec.rollout.analysis.")] = 1.5
    warmup_requests: Annotated[int, Meta(description="The same.")] = 5
    tolerance: Annotated[float, Meta(description="The same.")] = 0.001


class WarmupResult(Model, frozen=True):
    """How a pod's warm-up went."""

    pod: Annotated[str, Meta(description="Its UID.")]
    problem: Annotated[str, Meta(description="Why it is not warm yet. Absent once it is.")] = ""
    at: Annotated[datetime | None, Meta(description="When its slow start began.")] = None


class Routing(Model, frozen=True):
    """Where the routers send a KFService's requests.

    A held request whose target loses its weight is split again. While no target has any weight,
    requests are held and counted against the first target.
    """

    targets: Annotated[
        tuple[Target, ...], Meta(description="The revisions that may be sent requests.")
    ] = ()
    canary: Annotated[
        str,
        Meta(description="The canary address's revision. Requests wait until it is a target."),
    ] = ""
    comparisons: Annotated[tuple[Comparison, ...], Meta(description="At most two.")] = ()
    sticky_header: Annotated[str, Meta(description="As in spec.routing.")] = ""
    timeout_seconds: Annotated[int, Meta(description="The same.")] = 0
    alias: Annotated[
        str, Meta(description="Its InferenceService's name, if it answers to that too.")
    ] = ""
    hosts: Annotated[
        tuple[str, ...], Meta(description="Whole host names, in KServe's form, that it answers to.")
    ] = ()
    models: Annotated[
        tuple[str, ...], Meta(description="With protocol: OpenAI, the names that it claims.")
    ] = ()
    affinity: Annotated[Affinity, Meta(description="As in spec.routing.")] = "LeastBusy"
    api_keys: Annotated[tuple[str, ...], Meta(description="The same.")] = ()
    hold_seconds: Annotated[float, Meta(description="Its holdTimeout.")] = 0.0
    warmup: Warmup | None = None
    warming: Annotated[
        tuple[Target, ...], Meta(description="Revisions whose pods get only the warm-up.")
    ] = ()
    warmups: Annotated[
        tuple[WarmupResult, ...], Meta(description="What the routers have reported, by pod.")
    ] = ()

    @property
    def digest(self) -> str:
        """Of whose requests go where, and no more, so that a router of any version agrees.

        One that is too old to check keys does not, and so they never show as being in force.
        """
        names = {"alias": self.alias, "hosts": self.hosts, "models": self.models}
        where = replace(Routing(self.targets, self.canary, api_keys=self.api_keys), **names)
        return hashlib.blake2b(msgspec.json.encode(where), digest_size=8).hexdigest()


def seniority(service: ObjectMeta) -> tuple[float, Key]:
    """Of the KFServices that claim one alias, host or model, the lowest by this gets it."""
    return to_seconds(service.creation_timestamp), service.key


def model_holders(claims: Iterable[tuple[ObjectMeta, Iterable[str]]]) -> dict[str, ObjectMeta]:
    """Which of a namespace's services gets the requests for each model."""
    youngest_first = sorted(claims, key=lambda each: seniority(each[0]), reverse=True)
    return {model: service for service, models in youngest_first for model in models}


class _RoutedStatus(Model, frozen=True):
    routing: Routing = Routing()


class RoutedService(Model, frozen=True):
    """All that a router needs of a KFService."""

    metadata: ObjectMeta
    status: _RoutedStatus = _RoutedStatus()


ROUTED_SERVICE = Resource(
    "serving.kubeflow.org/v1alpha1",
    "KFService",
    "kfservices",
    msgspec.json.Decoder(RoutedService).decode,
)


class RevisionReport(Model, frozen=True):
    namespace: str
    service: str
    revision: str
    request_seconds: float = 0.0  # requests in flight, integrated since the previous report
    in_flight: int = 0  # held requests included
    held: int = 0


class RoutingReport(Model, frozen=True):
    namespace: str
    service: str
    digest: str = ""  # empty once the service is gone


class WarmupReport(Model, frozen=True):
    namespace: str
    service: str
    problems: dict[str, str]  # by pod UID; empty for one that is warm


class Sample(Model, frozen=True, cache_hash=True):
    """What a comparison has counted since the previous report."""

    namespace: str
    service: str
    id: str
    share: float  # the chance that a request of either revision was the new one's
    caller: str = ""  # a digest of the sticky header, as other routers may count the same caller
    new: Counts = Counts()
    old: Counts = Counts()


class Report(Model, frozen=True):
    """One line of a router's stream: the router's state at one instant."""

    revisions: tuple[RevisionReport, ...] = ()  # those with any load since the previous report
    busy_pods: dict[str, int] = msgspec.field(default_factory=dict)  # by UID: requests in flight
    draining_pods: dict[str, str] = msgspec.field(default_factory=dict)  # by UID: the annotation
    pods_version: int = 0  # the router has seen every change to a pod up to this resourceVersion
    routings: tuple[RoutingReport, ...] = ()  # all in a stream's first report, then the changes
    samples: tuple[Sample, ...] = ()
    warmups: tuple[WarmupReport, ...] = ()  # those that status.routing does not have yet
