"""An InferenceService's status, in KServe's shape. It only reports: no decision reads it.

Every field has a default, as the stored status may be one that KServe wrote.
"""

from typing import Annotated

from controller.api.conditions import Conditions, ObservedGeneration, StateName
from controller.api.schema import doc
from controller.kube.objects import Model

INGRESS_READY = "IngressReady"
STOPPED = "Stopped"


class Address(Model, frozen=True):
    """For callers in the cluster."""

    url: Annotated[str, doc("The URL.")] = ""


class Traffic(Model, frozen=True, omit_defaults=False):
    """A revision's share. KServe's SDK needs `latestRevision` and `percent` in every entry."""

    revision_name: Annotated[str, doc("The revision.")] = ""
    percent: Annotated[int, doc("What the routers give it.")] = 0
    latest_revision: Annotated[bool, doc("Whether it is the spec's.")] = False
    tag: Annotated[str, doc("`prev` on the one that has the rest of a canary's traffic.")] = ""


class ComponentStatus(Model, frozen=True):
    """The predictor's or the transformer's."""

    url: Annotated[str, doc("Its own address, under the controller's --domain.")] = ""
    address: Address | None = None
    latest_created_revision: Annotated[str, doc("That of the last valid spec.")] = ""
    latest_ready_revision: Annotated[str, doc("The newest that has been ready.")] = ""
    latest_rolledout_revision: Annotated[str, doc("The last that took all traffic.")] = ""
    previous_rolledout_revision: Annotated[str, doc("The one that did before it.")] = ""
    traffic: Annotated[tuple[Traffic, ...], doc("The split in force.")] = ()


class ModelStates(Model, frozen=True):
    """Pending, Standby, Loading, Loaded or FailedToLoad."""

    active_model_state: Annotated[str, doc("Of the model that serves.")] = ""
    target_model_state: Annotated[str, doc("Of the spec's.")] = ""


class FailureInfo(Model, frozen=True):
    """Why the spec's model does not serve."""

    reason: Annotated[str, doc("ModelLoadFailed, NoSupportingRuntime or the like.")] = ""
    message: Annotated[str, doc("The cause, for people.")] = ""


class ModelStatus(Model, frozen=True):
    """The predictor's model."""

    transition_status: Annotated[
        str, doc("UpToDate, InProgress, BlockedByFailedLoad or InvalidSpec.")
    ] = ""
    states: ModelStates | None = None
    last_failure_info: FailureInfo | None = None


class InferenceStatus(Model, frozen=True):
    """What is being served. Each component's KFService has the rollout in full."""

    observed_generation: ObservedGeneration = -1
    state: StateName = ""
    conditions: Conditions = ()
    url: Annotated[str, doc("For callers outside the cluster.")] = ""
    address: Address | None = None
    components: Annotated[dict[str, ComponentStatus], doc("By name.")] = {}
    model_status: ModelStatus | None = None
    serving_runtime_name: Annotated[str, doc("The ServingRuntime that was chosen.")] = ""
    cluster_serving_runtime_name: Annotated[str, doc("Or the ClusterServingRuntime.")] = ""
    ignored: Annotated[tuple[str, ...], doc("The annotations that have no effect, and why.")] = ()
